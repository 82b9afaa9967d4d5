SELECT a::DOUBLE AS a, b::DOUBLE AS b, TRY_CAST(a AS FLOAT) AS f
FROM unnest([NULL, '0', '-0.0', '0.5', '-0.5', '1', '2.5', '-3.5', '0.49999999999999994', '2.675', '1e15', '1e16', '2e23', '0.0001', '1.5e-5',
  '123456789.125', '-1e300', '0.30000000000000004', 'inf', '-inf', 'nan']) x(a), unnest([NULL, '0', '-0.0', '2', '-0.3', 'inf', 'nan']) y(b)

a + b
a - b
a * b
a / b
a % b
f + f
f * 3
f / f
f / 3
-a
abs(a)
sign(a)
floor(a)
ceil(a)
trunc(a)
floor(f)
round(a)
round(f)
round(a, 2)
round(f, 1)
round(a, -1)
isnan(a)
isinf(a)
isfinite(a)
a = b
a < b
a IS NOT DISTINCT FROM b
a IN (0, 2.5, 'nan'::DOUBLE, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)
greatest(a, b) + 0
least(a, b) + 0
a::BOOLEAN
f::DOUBLE
TRY_CAST(a AS FLOAT)
TRY_CAST(a AS INTEGER)
TRY_CAST(a AS BIGINT)
TRY_CAST(f AS INTEGER)
TRY_CAST(a AS DECIMAL(12,2))
a::VARCHAR
f::VARCHAR
1e-7
0.1::FLOAT
pi()

-- The last digit of these depends on the library.
sqrt(abs(a))
TRY_CAST(cbrt(a) AS FLOAT)
TRY_CAST(exp(a) AS FLOAT)
TRY_CAST(pow(a, b) AS FLOAT)
TRY_CAST(ln(a) AS FLOAT)
TRY_CAST(log(a) AS FLOAT)
TRY_CAST(log2(a) AS FLOAT)
sqrt(a)
(sin(a) + cos(a) + tan(a) + atan(a))::FLOAT
(asin(a) - acos(a))::FLOAT
atan2(a, b)::FLOAT
TRY_CAST(radians(a) + degrees(a) AS FLOAT)
a // 2
round(f, -1)
ceil(f)
f % 2
f // 2
(f / 7)::DOUBLE * 3
f = 2.675
TRY_CAST(a * 1.005 AS DECIMAL(6,3))
signbit(a)
signbit(f)
a = 0 AND signbit(a)
isfinite(f)
replace(CAST({'x': [a], 'y': (f, b)} AS VARCHAR), '-nan', 'nan')
