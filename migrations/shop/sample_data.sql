-- A year of made-up trade for a shop that sells coffee gear, ending today.

-- The same number in [0, 1) for the same arguments, on any version of Postgres.
CREATE FUNCTION pg_temp.dice(purpose text, id bigint) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN ('x' || left(md5(purpose || id), 7))::bit(28)::int / 2.0 ^ 28;

CREATE FUNCTION pg_temp.pick(choices text[], dice float8) RETURNS text LANGUAGE sql IMMUTABLE
RETURN choices[1 + floor(dice * cardinality(choices))];

INSERT INTO products
SELECT row_number() OVER (), sku, title, category, price
FROM (VALUES
    ('BN-HSE-1K', 'House blend, 1 kg', 'Beans', 24.90),
    ('BN-ETH-250', 'Ethiopia Guji, 250 g', 'Beans', 11.50),
    ('AC-FLT-100', 'Paper filters, 100', 'Accessories', 5.90),
    ('BN-COL-250', 'Colombia Huila, 250 g', 'Beans', 10.20),
    ('BR-DRP-02', 'Ceramic dripper', 'Brewers', 27.00),
    ('BN-DEC-250', 'Decaf Peru, 250 g', 'Beans', 9.80),
    ('AC-MUG-30', 'Stoneware mug', 'Accessories', 16.00),
    ('BR-PRS-1L', 'French press, 1 l', 'Brewers', 39.00),
    ('GR-HND-01', 'Hand grinder', 'Grinders', 69.00),
    ('BR-MKA-06', 'Moka pot, 6 cups', 'Brewers', 34.50),
    ('AC-SCL-01', 'Brewing scale', 'Accessories', 49.00),
    ('AC-KTL-09', 'Gooseneck kettle', 'Accessories', 84.00),
    ('GR-BUR-40', 'Electric burr grinder', 'Grinders', 179.00),
    ('MC-FLT-12', 'Filter coffee machine', 'Machines', 219.00),
    ('MC-ESP-01', 'Espresso machine', 'Machines', 549.00)
) p (sku, title, category, price);

INSERT INTO customers
SELECT id, given || ' ' || family,
       lower(translate(given || '.' || family, 'éüáø', 'euao')) || id || '@example.com',
       pg_temp.pick('{DE,DE,DE,FR,FR,NL,NL,ES,IT,AT,BE,IE}', pg_temp.dice('country', id)),
       'tok_' || left(md5('card' || id), 20),
       now() - interval '1 year' - pg_temp.dice('joined', id) * interval '2 years'
FROM generate_series(1, 800) id,
     pg_temp.pick('{Anna,Ben,Chloé,Daan,Elena,Farid,Greta,Hugo,Ines,Jonas,Kaori,Luca,Maya,Noor,Oscar,Priya,Søren,Tomás}',
                  pg_temp.dice('given', id)) given,
     pg_temp.pick('{Bakker,Costa,Dubois,Fischer,Garcia,Haddad,Jansen,Kelly,Martin,Müller,Novák,Okafor,Rossi,Sato,Weber}',
                  pg_temp.dice('family', id)) family;

-- Trade grows through the year, and some customers come back often.
INSERT INTO orders
SELECT id, 10000 + id, 1 + floor(800 * pg_temp.dice('customer', id) ^ 1.6),
       date_trunc('second', now() - interval '365 days' * (1 - ((id - pg_temp.dice('time', id)) / 4000) ^ 0.8)),
       CASE WHEN pg_temp.dice('cancel', id) < 0.03 THEN 'cancelled' ELSE 'processing' END::order_status,
       'paid', 'EUR', 0
FROM generate_series(1, 4000) id;

INSERT INTO order_items
SELECT DISTINCT ON (o.id, p.id) o.id, p.id,
       CASE WHEN p.price < 25 THEN 1 + floor(3 * pg_temp.dice('quantity' || line, o.id) ^ 2) ELSE 1 END,
       CASE WHEN pg_temp.dice('sale', o.id) < 0.15 THEN round(p.price * 0.9, 2) ELSE p.price END
FROM orders o,
     generate_series(1, 1 + floor(4 * pg_temp.dice('lines', o.id) ^ 1.5)::int) line
     JOIN LATERAL (SELECT 1 + floor(15 * pg_temp.dice('product' || line, o.id) ^ 2.2) AS id) chosen ON true
     JOIN products p ON p.id = chosen.id
ORDER BY o.id, p.id, line;

UPDATE orders SET total = (SELECT sum(quantity * unit_price) FROM order_items WHERE order_id = orders.id);

-- One order in ten with several items is split, and one parcel in twelve is held up. Order 10248,
-- which the docs use, is both.
CREATE TEMP TABLE parcels AS
SELECT o.id * 2 + part AS id, o.id AS order_id, shipped_at, shipped_at + interval '4 days' AS promised_at,
       date_trunc('minute', shipped_at + interval '1 day' * (1.5 + 2 * pg_temp.dice('transit' || part, o.id)
           + CASE WHEN o.number = 10248 THEN 5 * part WHEN pg_temp.dice('late' || part, o.id) < 0.08 THEN 5 ELSE 0 END)) AS arrives_at
FROM orders o,
     generate_series(0, (o.number = 10248 OR pg_temp.dice('split', o.id) < 0.1
                         AND (SELECT count(*) FROM order_items WHERE order_id = o.id) > 1)::int) part,
     date_trunc('minute', o.placed_at + interval '1 day' * (0.5 + pg_temp.dice('packed', o.id) + 3 * part)) shipped_at
WHERE o.status <> 'cancelled';

INSERT INTO shipments
SELECT id, order_id, CASE WHEN arrives_at < now() THEN 'delivered' ELSE 'in_transit' END::shipment_status,
       pg_temp.pick('{DHL,DHL,DPD,GLS}', pg_temp.dice('carrier', order_id)),
       'TL' || upper(left(md5('parcel' || id), 12)), shipped_at, promised_at,
       CASE WHEN arrives_at < now() THEN arrives_at END
FROM parcels WHERE shipped_at < now();

INSERT INTO shipment_events
SELECT p.id, at, description, location
FROM parcels p, LATERAL (VALUES
    (shipped_at, 'Picked up', 'Hamburg'),
    (shipped_at + interval '9 hours', 'Sorted at the hub', 'Hanover'),
    (CASE WHEN arrives_at > promised_at THEN shipped_at + interval '2 days' END, 'Held up: sent to the wrong depot', 'Kassel'),
    (arrives_at - interval '5 hours', 'Out for delivery', NULL),
    (arrives_at, 'Delivered', NULL)
) event (at, description, location)
WHERE at < now();

UPDATE orders o
SET status = CASE WHEN p.arrived THEN 'delivered' WHEN p.all_shipped THEN 'shipped' ELSE 'partly_shipped' END::order_status
FROM (SELECT order_id, bool_and(arrives_at < now()) AS arrived, bool_and(shipped_at < now()) AS all_shipped
      FROM parcels GROUP BY 1 HAVING min(shipped_at) < now()) p
WHERE p.order_id = o.id;

INSERT INTO refunds (order_id, amount, reason, refunded_at)
SELECT id, total, 'Cancelled before shipping', least(placed_at + interval '3 hours', date_trunc('second', now()))
FROM orders WHERE status = 'cancelled'
UNION ALL
SELECT id, (SELECT min(unit_price) FROM order_items WHERE order_id = o.id),
       pg_temp.pick('{Damaged in transit,Returned,Wrong item sent}', pg_temp.dice('reason', id)),
       placed_at + interval '14 days'
FROM orders o
WHERE status = 'delivered' AND placed_at < now() - interval '14 days' AND pg_temp.dice('refund', id) < 0.04;

UPDATE orders o
SET payment_status = CASE WHEN r.amount = o.total THEN 'refunded' ELSE 'partly_refunded' END::payment_status
FROM refunds r WHERE r.order_id = o.id;

UPDATE orders SET payment_status = 'pending' WHERE status = 'processing' AND pg_temp.dice('unpaid', id) < 0.2;

ANALYZE;
