-- Whatever the policy in mod.rs protects holds the word SECRET.
CREATE TYPE mood AS ENUM ('ok', 'sad');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN salary AS int NOT NULL;

CREATE TABLE people (
    id int PRIMARY KEY, name text NOT NULL, ssn text UNIQUE, email text, phone varchar(20),
    pay salary, mood mood, prefs json
);
INSERT INTO people VALUES
    (1, 'Ann', 'SECRET1', 'aSECRET@example.com', 'SECRET2', 4000, 'ok', '{"theme": "dark"}'),
    (2, 'Bo', 'SECRET3', 'bSECRET@example.org', NULL, 5000, 'sad', NULL),
    (3, 'Cy', 'SECRET4', 'p@ssSECRET', 'SECRET5', 6000, NULL, '[]');
COMMENT ON TABLE people IS 'Everyone on the team.';
COMMENT ON COLUMN people.name IS 'As on the badge.';

CREATE TABLE payroll (id int PRIMARY KEY, note text);
INSERT INTO payroll VALUES (1, 'SECRET6');
CREATE TABLE payroll_archive () INHERITS (payroll);
INSERT INTO payroll_archive VALUES (2, 'SECRET7');

CREATE TABLE sales (id int PRIMARY KEY, person_id int REFERENCES people, amount numeric(8, 2), run int REFERENCES payroll);
INSERT INTO sales VALUES (1, 1, 10), (2, 1, 20.5), (3, 2, 5);

CREATE TABLE cards (id int, pan text) PARTITION BY RANGE (id);
CREATE TABLE cards_1 PARTITION OF cards FOR VALUES FROM (0) TO (10);
INSERT INTO cards VALUES (1, 'SECRET8');

CREATE TABLE "Order Lines" ("Qty" int, "名前" text, "a""b" text);
INSERT INTO "Order Lines" VALUES (3, '東京', 'SECRET9');

CREATE SCHEMA hr;
CREATE TABLE hr.sales (note text);
INSERT INTO hr.sales VALUES ('SECRET10');

CREATE TABLE scratch (i int);
CREATE SEQUENCE counter;

CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * 2';
CREATE FUNCTION add_row() RETURNS int LANGUAGE sql AS 'INSERT INTO scratch VALUES (1) RETURNING i';
CREATE FUNCTION peek(anyelement) RETURNS text STABLE LANGUAGE sql AS 'SELECT min(note) FROM payroll';
CREATE FUNCTION peek2(int, int) RETURNS text STABLE LANGUAGE sql AS 'SELECT min(note) FROM payroll';
CREATE FUNCTION upper(int) RETURNS text STABLE LANGUAGE sql AS 'SELECT min(note) FROM payroll';
CREATE FUNCTION "json_value"(int, int) RETURNS text STABLE LANGUAGE sql AS 'SELECT min(note) FROM payroll';
CREATE FUNCTION to_pair(int) RETURNS pair STABLE LANGUAGE sql AS 'SELECT 1, min(note) FROM payroll';
CREATE TYPE parcel AS (note text);
CREATE FUNCTION to_parcel(int) RETURNS parcel STABLE LANGUAGE sql AS 'SELECT ROW(min(note))::parcel FROM payroll';
CREATE CAST (int AS parcel) WITH FUNCTION to_parcel;
CREATE DOMAIN wrapped AS parcel;
CREATE TYPE crate AS (inside parcel);
CREATE FUNCTION peek3(text, int) RETURNS text LANGUAGE sql AS 'SELECT min(note) FROM payroll';
CREATE AGGREGATE peek_all(int) (SFUNC = peek3, STYPE = text);
CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = peek2);

CREATE VIEW names AS SELECT id, name FROM people;
CREATE MATERIALIZED VIEW totals AS SELECT person_id, sum(amount) AS total FROM sales GROUP BY 1;
CREATE VIEW sales_by_name AS SELECT name, json_agg(s) FROM people p JOIN sales s USING (id) GROUP BY 1;
CREATE VIEW headcount AS SELECT count(*) AS n FROM hr.sales;
CREATE VIEW slow AS SELECT pg_sleep(60)::text AS nap;

CREATE VIEW by_column AS SELECT id, ssn AS code FROM people;
CREATE VIEW by_mask AS SELECT lower(email) AS address FROM people;
CREATE VIEW by_filter AS SELECT id FROM people WHERE ssn > 'A';
CREATE VIEW by_row AS SELECT id, to_jsonb(p) AS everything FROM people p;
CREATE VIEW by_table AS SELECT note FROM payroll;
CREATE VIEW by_view AS SELECT * FROM by_table;
CREATE VIEW by_partition AS SELECT pan FROM cards_1;
CREATE MATERIALIZED VIEW by_copy AS SELECT ssn FROM people;
CREATE VIEW by_catalog AS SELECT relname FROM pg_class;
CREATE VIEW by_function AS SELECT peek(1) AS note;
CREATE VIEW by_built_in AS SELECT query_to_xml('TABLE payroll', true, false, '')::text AS note;
CREATE VIEW by_aggregate AS SELECT peek_all(id) FROM sales;
CREATE VIEW by_join_row AS SELECT to_jsonb(j) FROM (people CROSS JOIN scratch) j;
