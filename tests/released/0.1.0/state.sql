
CREATE TABLE public.tieline_actions (
    id text NOT NULL,
    connector text NOT NULL,
    caller text NOT NULL,
    created_at bigint NOT NULL,
    claim text,
    claim_until bigint,
    fingerprint text NOT NULL,
    status text NOT NULL,
    expires_at bigint NOT NULL,
    secret text,
    decided_by text,
    attempt text,
    lease_until bigint,
    facts text NOT NULL,
    plan text NOT NULL,
    outcome text,
    summary text,
    preview text,
    payload bytea
);

CREATE TABLE public.tieline_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

COPY public.tieline_actions (id, connector, caller, created_at, claim, claim_until, fingerprint, status, expires_at, secret, decided_by, attempt, lease_until, facts, plan, outcome, summary, preview, payload) FROM stdin;
4193ef0e83374736	mail	local	1798271445795	key:7afbb3347fb7252e533d58d99d72d9106fc6fdb3f30df23fa70b764c15ac42c5	\N	0cf87195e2d486967bc335b21f2b6284baded2fdef4f42d99c95ae5898430b73	done	1798271445795	\N	\N	9f21a34767d34ee29e06058120fcd88e	1798271453798	{"connector":"mail","action":"4193ef0e83374736","recipients":["ann@example.com"],"requested_by":"local","requested_in":"6a8842cc-6541-45d4-bbab-6cbe1aaeaa6b","message_id":"<05371cadd5064de38382de4f88be28d0@example.com>"}	{"message_id":"<05371cadd5064de38382de4f88be28d0@example.com>","from":"reports@example.com","recipients":[["ann@example.com","ann@example.com"]],"attachments":[]}	{"status":"sent","recipients":[{"address":"ann@example.com","status":"sent"}],"outbox_file":null}	\N	\N	\N
698555e35eb7417d	mail	local	1798271445832	key:c20dea4d876b5b8fb0a1814b43017030cea6d4ac30b2d9ae71b404d2faba49b5	\N	d1cd0ae57e0076506ebafab6eb1eb703e4aa84fe1932f3df0a0f8ff72f1b9e95	pending	4798271445832	4a90c85cc8234435b46557367ced4a9d	\N	\N	1798271453832	{"connector":"mail","action":"698555e35eb7417d","recipients":["bo@partner.example"],"requested_by":"local","requested_in":"5a37c46b-35c6-4cec-9cae-cd918ee72091","message_id":"<0ebb2199ba2948ca9e07c95af17ce35d@example.com>"}	{"message_id":"<0ebb2199ba2948ca9e07c95af17ce35d@example.com>","from":"reports@example.com","recipients":[["bo@partner.example","bo@partner.example"]],"attachments":[]}	\N	To bo@partner.example: Hello	Send this mail?\n\nFrom: Reports <reports@example.com>\nTo: bo@partner.example\nSubject: Hello\n\nBody:\n> Hi.	\\x4d6573736167652d49443a203c3065626232313939626132393438636139653037633935616631376365333564406578616d706c652e636f6d3e0d0a46726f6d3a20225265706f72747322203c7265706f727473406578616d706c652e636f6d3e0d0a546f3a203c626f40706172746e65722e6578616d706c653e0d0a5375626a6563743a2048656c6c6f0d0a446174653a205361742c2032362044656320323032362030373a35303a3435202b303030300d0a4d494d452d56657273696f6e3a20312e300d0a436f6e74656e742d547970653a206d756c7469706172742f616c7465726e61746976653b0d0a20626f756e646172793d22313866346265356133323866303064395f363464396539663265633462343137305f32306161313465633230666363376435220d0a0d0a2d2d313866346265356133323866303064395f363464396539663265633462343137305f323061613134656332306663633764350d0a436f6e74656e742d547970653a20746578742f706c61696e3b20636861727365743d227574662d38220d0a436f6e74656e742d5472616e736665722d456e636f64696e673a20376269740d0a0d0a48692e0d0a2d2d313866346265356133323866303064395f363464396539663265633462343137305f323061613134656332306663633764350d0a436f6e74656e742d547970653a20746578742f68746d6c3b20636861727365743d227574662d38220d0a436f6e74656e742d5472616e736665722d456e636f64696e673a2071756f7465642d7072696e7461626c650d0a0d0a3c21444f43545950452068746d6c3e0d0a3c68746d6c3e3c686561643e3c6d65746120636861727365743d3344227574662d38223e3c6d657461206e616d653d33442276696577706f72742220636f6e74656e743d334422776964743d0d0a683d33446465766963652d7769647468223e3c2f686561643e0d0a3c626f64793e3c646976206469723d3344226175746f22207374796c653d3344226d617267696e3a30206175746f3b70616464696e673a3234707820313670783b6d61782d77696474683a3d0d0a36383070783b636f6c6f723a233166323332383b666f6e742d73697a653a313570783b6c696e652d6865696768743a312e35353b666f6e742d66616d696c793a2d6170706c652d737973743d0d0a656d2c275365676f65205549272c526f626f746f2c48656c7665746963612c417269616c2c73616e732d7365726966223e0d0a3c70207374796c653d3344226d617267696e3a3020302031347078223e48692e3c2f703e0d0a3c2f6469763e3c2f626f64793e3c2f68746d6c3e0d0a0d0a2d2d313866346265356133323866303064395f363464396539663265633462343137305f323061613134656332306663633764352d2d0d0a
\.

COPY public.tieline_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	actions	2026-12-26 07:50:45.778858+00	t	\\x19f7d6357cb08a8d2948721b6e042034c61126323c159547c44ce01c5e5b6b5bbf6e578166fe2ebdb647a19596f98fb4	4682224
\.

ALTER TABLE ONLY public.tieline_actions
    ADD CONSTRAINT tieline_actions_connector_caller_claim_key UNIQUE (connector, caller, claim);

ALTER TABLE ONLY public.tieline_actions
    ADD CONSTRAINT tieline_actions_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.tieline_migrations
    ADD CONSTRAINT tieline_migrations_pkey PRIMARY KEY (version);

CREATE INDEX tieline_actions_by_caller ON public.tieline_actions USING btree (connector, caller, created_at);

CREATE INDEX tieline_actions_by_status ON public.tieline_actions USING btree (connector, status, created_at);

CREATE INDEX tieline_actions_with_text ON public.tieline_actions USING btree (connector, created_at) WHERE (preview IS NOT NULL);

