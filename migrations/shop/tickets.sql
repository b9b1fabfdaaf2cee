-- A few made-up support tickets, for a knowledge connector to search.
CREATE TABLE tickets (
    id integer PRIMARY KEY,
    subject text NOT NULL,
    body text NOT NULL
);
CREATE INDEX ON tickets
    USING gin (to_tsvector('english', left(coalesce(subject, '') || ' ' || coalesce(body, ''), 100000)));

INSERT INTO tickets VALUES
    (501, 'Second parcel of order 10248 is late',
     'The first parcel arrived on time. The second missed its promised date, and the customer asks for the shipping fee back.'),
    (502, 'Item arrived damaged', 'The box was crushed. The customer sent a photo and wants a refund.'),
    (503, 'Charged twice', 'Two payments show on the statement. One is a reservation, which the bank drops within a week.'),
    (504, 'Invoice with a VAT number', 'A business customer needs the invoice issued again, with their VAT number on it.');
