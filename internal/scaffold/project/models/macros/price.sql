/*---
arguments: [quantity, unit_price]
---*/
$quantity * $unit_price
