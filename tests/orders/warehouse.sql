-- The schema that examples/mappings/warehouse.toml is for.
CREATE SCHEMA erp;
SET search_path = erp;
CREATE TABLE account (code char(6) PRIMARY KEY, contact text);
CREATE TABLE sales_header (uid uuid PRIMARY KEY, ref varchar(20), account_code char(6), booked_on date,
                           state smallint, gross_cents bigint, settled bool);
CREATE TABLE sales_line (header_uid uuid, description text, qty numeric, price money);
CREATE TABLE consignment (no int PRIMARY KEY, header_uid uuid, flag char(1), waybill text, due_on date, signed_at timestamp);
CREATE TABLE scan (consignment_no int, at timestamp, note text);

INSERT INTO account VALUES ('ACME', 'Buyer@Acme.example'), ('SOLO', NULL), ('ODD', 'secret@@nowhere');
INSERT INTO sales_header
SELECT md5(g::text)::uuid, 'SO-' || 1000 + g, 'ACME', CASE WHEN g > 3 THEN date '2026-03-01' + g / 20 END,
       (ARRAY[10, 30, 31, 77])[1 + g % 4], 123456789012 + g, g % 2 = 0
FROM generate_series(1, 45) g;
INSERT INTO sales_header VALUES (md5('a')::uuid, '#77', 'SOLO', '2026-01-01', 10, 1, true),
    (md5('b')::uuid, 'TWIN', 'SOLO', '2026-01-01', 10, 1, true), (md5('c')::uuid, 'TWIN', 'SOLO', '2026-01-01', 10, 1, true),
    (md5('d')::uuid, 'ODD', 'ODD', '2026-01-01', 10, 1, true);
INSERT INTO sales_line VALUES (md5('5')::uuid, 'Rope, per metre', 2.5, 1234.56), (md5('5')::uuid, 'Anchor', 1, 80);
INSERT INTO sales_line SELECT md5('6')::uuid, 'Part ' || g, 1, 1 FROM generate_series(1, 900) g;
INSERT INTO consignment VALUES
    (1, md5('5')::uuid, 'D', 'WB1', '2026-03-05', '2026-03-05 23:00'),
    (2, md5('5')::uuid, 'D', 'WB2', '2026-03-05', '2026-03-06 08:00'),
    (3, md5('5')::uuid, 'T', 'WB3', '2026-03-05', NULL),
    (4, md5('5')::uuid, 'T', 'WB4', current_date + 2, NULL),
    (5, md5('5')::uuid, 'D', 'WB5', '2026-03-05', NULL);
INSERT INTO scan SELECT 3, timestamp '2026-03-01' + g * interval '1 hour', 'Scan ' || g FROM generate_series(1, 400) g;
INSERT INTO scan VALUES (1, '2026-03-05', 'Second'), (1, '2026-03-04', 'First');
