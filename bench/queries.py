"""The orders pipeline's SQL, as the peers and the floor share it."""

KEYS = {
    "bronze.orders": "order_id",
    "bronze.customers": "customer_id",
    "silver.orders": "order_id",
    "gold.orders": "order_id",
    "gold.orders_quarantine": "order_id",
    "gold.customer_totals": "customer_id",
}

PASSES = "coalesce(quantity > 0 AND amount < 100000 AND country IS NOT NULL, false)"


def latest(changes: str) -> str:
    """The last change of each order. Only the few repeated ids are ranked."""
    return f"""
        SELECT * FROM {changes} ANTI JOIN (
            SELECT seq FROM {changes}
            WHERE order_id IN (SELECT order_id FROM {changes} GROUP BY order_id HAVING count(*) > 1)
            QUALIFY seq < max(seq) OVER (PARTITION BY order_id)
        ) USING (seq)"""


def bronze(changes: str) -> str:
    return f"SELECT * EXCLUDE (op, seq) FROM ({latest(changes)}) WHERE op <> 'D'"


def silver(orders: str, customers: str) -> str:
    return f"""
        SELECT order_id, customer_id, country, segment, status, quantity, quantity * unit_price AS amount,
            ordered_at, note
        FROM {orders} JOIN {customers} USING (customer_id) WHERE status <> 'cancelled'"""


def gold(orders: str) -> str:
    return f"SELECT * FROM {orders} WHERE {PASSES}"


def quarantine(orders: str) -> str:
    return f"SELECT * FROM {orders} WHERE NOT {PASSES}"


def totals(orders: str) -> str:
    return f"""
        SELECT customer_id, count(*) AS orders, sum(amount) AS revenue, max(ordered_at) AS last_order_at
        FROM {orders} GROUP BY customer_id"""
