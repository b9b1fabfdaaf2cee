-- The sample shop.

CREATE TYPE order_status AS ENUM ('processing', 'partly_shipped', 'shipped', 'delivered', 'cancelled');
CREATE TYPE payment_status AS ENUM ('pending', 'paid', 'partly_refunded', 'refunded');
CREATE TYPE shipment_status AS ENUM ('in_transit', 'delivered');

CREATE TABLE customers (
    id         bigint PRIMARY KEY,
    name       text NOT NULL,
    email      text NOT NULL,
    country    char(2) NOT NULL,
    card_token text,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX ON customers (lower(email));
COMMENT ON TABLE customers IS 'People who have an account.';
COMMENT ON COLUMN customers.country IS 'ISO 3166-1 code.';

CREATE TABLE products (
    id       bigint PRIMARY KEY,
    sku      text NOT NULL UNIQUE,
    title    text NOT NULL,
    category text NOT NULL,
    price    numeric(10, 2) NOT NULL
);
COMMENT ON COLUMN products.price IS 'The list price today. What was paid is in order_items.';

CREATE TABLE orders (
    id             bigint PRIMARY KEY,
    number         bigint NOT NULL UNIQUE,
    customer_id    bigint NOT NULL REFERENCES customers,
    placed_at      timestamptz NOT NULL,
    status         order_status NOT NULL,
    payment_status payment_status NOT NULL,
    currency       char(3) NOT NULL,
    total          numeric(12, 2) NOT NULL
);
CREATE INDEX ON orders (customer_id, placed_at, id);
CREATE INDEX ON orders (placed_at, id);
COMMENT ON TABLE orders IS 'One row for each checkout. Leave out cancelled ones when counting sales.';
COMMENT ON COLUMN orders.number IS 'The number that the customer sees.';
COMMENT ON COLUMN orders.total IS 'The sum of the items, before refunds.';

CREATE TABLE order_items (
    order_id   bigint NOT NULL REFERENCES orders,
    product_id bigint NOT NULL REFERENCES products,
    quantity   integer NOT NULL CHECK (quantity > 0),
    unit_price numeric(10, 2) NOT NULL,
    PRIMARY KEY (order_id, product_id)
);

CREATE TABLE shipments (
    id              bigint PRIMARY KEY,
    order_id        bigint NOT NULL REFERENCES orders,
    status          shipment_status NOT NULL,
    carrier         text NOT NULL,
    tracking_number text NOT NULL UNIQUE,
    shipped_at      timestamptz NOT NULL,
    promised_at     timestamptz NOT NULL,
    delivered_at    timestamptz
);
CREATE INDEX ON shipments (order_id);
COMMENT ON TABLE shipments IS 'Parcels. An order may go out in more than one.';

CREATE TABLE shipment_events (
    shipment_id bigint NOT NULL REFERENCES shipments,
    occurred_at timestamptz NOT NULL,
    description text NOT NULL,
    location    text,
    PRIMARY KEY (shipment_id, occurred_at)
);

CREATE TABLE refunds (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id    bigint NOT NULL REFERENCES orders,
    amount      numeric(12, 2) NOT NULL,
    reason      text NOT NULL,
    refunded_at timestamptz NOT NULL
);
CREATE INDEX ON refunds (order_id);

CREATE VIEW monthly_sales AS
SELECT date_trunc('month', placed_at)::date AS month, count(*) AS orders, sum(total) AS revenue
FROM orders
WHERE status <> 'cancelled'
GROUP BY 1;
COMMENT ON VIEW monthly_sales IS 'Orders and revenue in EUR by month, without cancelled orders.';
