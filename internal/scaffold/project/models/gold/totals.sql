/*---
key: customer
description: What each customer has bought.
columns:
  items: Pieces, over all the orders that count.
  cents: Their price.
---*/
SELECT customer, sum(quantity) AS items, sum($price(quantity, unit_cents)) AS cents
FROM silver.orders
WHERE status IN $statuses
GROUP BY customer
