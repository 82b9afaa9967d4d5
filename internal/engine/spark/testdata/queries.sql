-- Joins
SELECT a.id, b.price FROM a JOIN b USING (k)
SELECT k, a.id, b.price FROM a FULL JOIN b USING (k) WHERE a.id IS NULL OR a.id > 2
SELECT a.id, b.k, one FROM (SELECT *, 1 AS one FROM a WHERE v > 0) a RIGHT JOIN b ON a.k = b.k AND a.v > b.price * 6
SELECT a.id, c.one FROM a LEFT JOIN (SELECT k, 1 AS one FROM b) c ON a.k IS NOT DISTINCT FROM c.k
SELECT a.id, b.k FROM a LEFT JOIN b ON a.k = b.k OR a.v < b.k
SELECT a.id, b.k FROM a, b WHERE a.v < b.k
SELECT id FROM a SEMI JOIN b ON a.k = b.k AND b.x > 0
SELECT id FROM a ANTI JOIN b USING (k)
SELECT id, top FROM a, LATERAL (SELECT max(price) AS top FROM b WHERE b.k <= a.k)
SELECT x.id, y.id FROM nested x JOIN nested y ON x.l = y.l AND x.m IS NOT DISTINCT FROM y.m

-- Subqueries
SELECT id, k IN (SELECT k FROM b), k NOT IN (SELECT k FROM b WHERE k > 1), k IN (SELECT k FROM b WHERE k > 9) FROM a
SELECT id FROM a WHERE k NOT IN (SELECT k FROM b WHERE k > 1)
SELECT id FROM a WHERE v > 7 OR NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k)
SELECT id, v IN (SELECT c.v FROM a c WHERE c.k = a.k AND c.id <> a.id) FROM a
SELECT id, k > ALL (SELECT k FROM b WHERE k < 3), k >= ANY (SELECT k FROM b) FROM a
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k), (SELECT sum(price) FROM b WHERE b.k < a.k) FROM a
SELECT id, (SELECT day FROM b WHERE b.k = a.k + 1) FROM a
SELECT max(v), (SELECT count(*) FROM (SELECT DISTINCT k FROM b)), (SELECT k FROM b WHERE k > 9), EXISTS (SELECT 1 FROM b) FROM a
SELECT sum(CASE WHEN EXISTS (SELECT 1 FROM b WHERE b.k = a.k) THEN 1 END), count(*) FILTER (WHERE k IN (SELECT k FROM b)) FROM a
SELECT id, (SELECT price FROM b WHERE b.k >= a.k ORDER BY price LIMIT 1) FROM a

-- Groups
SELECT k, count(*), count(v), count(DISTINCT v), sum(v), sum(DISTINCT v), min(s), max(s), sum(v) FILTER (WHERE s = 'a'), count_if(v > 5) FROM a GROUP BY k
SELECT count(*), sum(v), max(s), list(v), string_agg(s), bool_and(v > 0), count_if(v > 0), first(v) FROM a WHERE id < 0
SELECT s, (avg(v) * 1000)::BIGINT, bool_and(v > 0), bool_or(v > 6), bit_or(v), bit_and(v), bit_xor(v) FROM a GROUP BY ALL HAVING count(*) < 9
SELECT sum(price), avg(price)::DECIMAL(9,4), sum(x), avg(x), min(day), stddev(x)::DECIMAL(9,4), var_pop(x)::DECIMAL(9,4), median(x) FROM b
SELECT k, first(v ORDER BY id DESC), last(v ORDER BY id), arg_max(s, id), arg_min(id, v * 9 + id), list(v ORDER BY s DESC, id), string_agg(s, '; ' ORDER BY id) FROM a GROUP BY k
SELECT k, quantile_disc(v, 0.5), quantile_cont(v, 0.25)::DECIMAL(9,4), list(DISTINCT s ORDER BY s), any_value(v ORDER BY id DESC) FROM a GROUP BY k
SELECT k, s, grouping(k, s), count(*) FROM a GROUP BY CUBE (k, s)
SELECT k, count(*) FROM a WHERE id < 0 GROUP BY ROLLUP (k)
SELECT 1 AS one, k % 2, sum(9223372036854775807) FROM a GROUP BY 1, 2
SELECT l, r, m, count(*) FROM nested GROUP BY ALL
SELECT min(l), max(l), max(r), count(DISTINCT m) FROM nested
SELECT DISTINCT k, v FROM a
SELECT DISTINCT ON (k) k, id FROM a ORDER BY k, v DESC, id
SELECT count(*) FROM (SELECT DISTINCT x * 0 FROM b)
PIVOT (SELECT k, s, v FROM a) ON s IN ('a', 'b') USING sum(v)
UNPIVOT (SELECT id, k::BIGINT AS k, v FROM a) ON k, v

-- Windows
SELECT id, row_number() OVER w, lag(v) OVER w, lead(v, 2, -1) OVER w, ntile(2) OVER w, first_value(v) OVER w, nth_value(v, 2) OVER w, lag(v IGNORE NULLS) OVER w FROM a WINDOW w AS (PARTITION BY k ORDER BY id)
SELECT id, rank() OVER w, dense_rank() OVER w, (percent_rank() OVER w * 7)::INTEGER, (cume_dist() OVER w * 8)::INTEGER, sum(v) OVER w, count(*) OVER () FROM a WINDOW w AS (ORDER BY v DESC)
SELECT id, sum(v) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING), count(*) OVER (ORDER BY v RANGE BETWEEN 2 PRECEDING AND CURRENT ROW), list(k) OVER (ORDER BY id ROWS 1 PRECEDING) FROM a
SELECT day, count(*) OVER (ORDER BY day DESC RANGE BETWEEN INTERVAL 1 DAY PRECEDING AND INTERVAL 2 DAY FOLLOWING), max(price) FILTER (WHERE k > 1) OVER () FROM b
SELECT id FROM a QUALIFY rank() OVER (PARTITION BY s ORDER BY v) = 1

-- Sets, lists and the rest
SELECT k FROM a UNION SELECT k FROM b
SELECT m FROM nested UNION SELECT NULL
SELECT k FROM a EXCEPT SELECT k FROM b
SELECT k FROM a EXCEPT ALL SELECT k FROM b
SELECT k FROM a INTERSECT SELECT k FROM b
SELECT k FROM a INTERSECT ALL SELECT k FROM b
SELECT k, s FROM a UNION ALL BY NAME SELECT price, k FROM b
SELECT id, unnest(l), unnest([7]) FROM nested
SELECT id, n FROM nested, unnest(l) u(n)
SELECT n, EXISTS (SELECT 1 FROM nested y WHERE y.l > x.l) FROM (SELECT l FROM nested UNION ALL SELECT l FROM nested) x LEFT JOIN unnest(l) u(n) ON TRUE
SELECT id, unnest(range(k)) FROM a
SELECT * FROM range(2, 9, 3), (VALUES ('x', NULL), (NULL, 1.5)) t(p, q)
SELECT id FROM (SELECT * FROM nested ORDER BY l DESC, r LIMIT 3 OFFSET 1)
WITH c AS (SELECT * FROM a ORDER BY id LIMIT 3) SELECT x.id, y.id FROM c x JOIN c y USING (k)
WITH c AS (SELECT id, random() AS r FROM a) SELECT count(*) FROM c x JOIN c y USING (id, r)
SELECT id + 1 AS next, next * 2, * EXCLUDE (id, s), NULL FROM a WHERE next > 7
SELECT id FROM (SELECT id, 10 // v AS tenth FROM a WHERE v <> 0) WHERE tenth > 1
SELECT count(*) FROM edges WHERE zero = 0 AND zero >= 0 AND odd > 1
SELECT DISTINCT never, ever, isfinite(never), isfinite(ever), never > DATE '2024-01-01', CASE WHEN isfinite(never) THEN year(never) END FROM edges
SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY v)::DECIMAL(9,4), percentile_disc(0.25) WITHIN GROUP (ORDER BY v) FROM a

-- Corners
SELECT id, (k, v) IN (SELECT k, v FROM a c WHERE id IN (2, 3)), (k, s) NOT IN (SELECT k, s FROM a c WHERE id IN (1, 7)) FROM a
SELECT id, k <> ALL (SELECT k FROM b WHERE b.price * 5 < a.v), k < ANY (SELECT k FROM b WHERE b.k <> a.id) FROM a
SELECT id, l IN (SELECT l FROM nested WHERE id = 1), r IN (SELECT r FROM nested WHERE id = 2) FROM nested
SELECT k, max_by(v, -id), arg_max(v, id % 3 * 9 + id), min_by(s, -id), first(v ORDER BY s DESC, id), avg(DISTINCT v)::DECIMAL(9,4), string_agg(DISTINCT s, '' ORDER BY s DESC) FROM a GROUP BY k
SELECT median(v), median(s), quantile_disc(v, 0.3), quantile_disc(id, 0.375), quantile_disc(s, 1), sum(v > 0), count(DISTINCT (k, s)), stddev(v) FILTER (WHERE id = 1) FROM a
SELECT id, last_value(v IGNORE NULLS) OVER w, last(s) OVER w, string_agg(s) OVER w, arg_max(id, v * 9 + id) OVER w, median(v) OVER w, count(v) OVER w FROM a WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING)
SELECT id, lag(v, 1, id) OVER w, lead(v, 2, 99 IGNORE NULLS) OVER w, lag(v, 0) OVER w, nth_value(v, 2 IGNORE NULLS) OVER w, sum(v) OVER (ORDER BY k, s) FROM a WINDOW w AS (ORDER BY id)
SELECT id, count(*) OVER (ORDER BY v DESC NULLS FIRST RANGE BETWEEN 1 FOLLOWING AND 5 FOLLOWING), count(*) OVER (ORDER BY v RANGE BETWEEN 2 PRECEDING AND UNBOUNDED FOLLOWING) FROM a
SELECT k, list(id) FROM (SELECT * FROM a ORDER BY s, id DESC) GROUP BY k
SELECT k, grouping(k), sum(k), count(DISTINCT s) FROM a GROUP BY GROUPING SETS ((k), (k), ())
SELECT min(odd), max(odd), count(DISTINCT zero), min(zero), sum(odd), approx_count_distinct(odd) FROM edges

-- The best few values of a group
SELECT k, min(v, 2), max(v, 2), min(s, 9), max(s, CAST(1 AS BIGINT)) FROM a GROUP BY k
SELECT k, min(v, 2) FILTER (id > 2), max(v, 3) FILTER (id < 3), max(DISTINCT v, 2) FROM a GROUP BY k
SELECT k, min({'v': v, 's': s}, 2), max({'v': v, 's': s}, 2) FILTER (id <> 1) FROM a GROUP BY k
SELECT min(r, 3), max(r, 3), max(l, 9), min(m, 2), max(r, 2) FILTER (id = 3) FROM nested
SELECT min(x, 2), max(price, 2), max(day, 3), var_pop(x) FILTER (k = 1), var_pop(x) FILTER (k = 2), var_pop(x) FILTER (k = 4) FROM b
SELECT min(v, 2), max({'v': v}, 2) FROM a WHERE id < 0
SELECT id, max(v, 2) OVER (PARTITION BY k ORDER BY id) FROM a

-- What a bound plan becomes when it is written back as SQL
SELECT id, unnest(range(abs("-"(v, CAST(6 AS BIGINT))))) FROM a
SELECT id FROM a WHERE CASE WHEN v > 100 THEN error('x') ELSE TRUE END
SELECT k FROM (SELECT k, sum(v) AS total FROM a GROUP BY k) WHERE CASE WHEN total > 100 THEN CAST(error(CAST('x' AS VARCHAR)) AS BOOLEAN) ELSE CAST('true' AS BOOLEAN) END
SELECT k, CAST(sum(CAST(v AS HUGEINT)) - sum(CAST(id AS DECIMAL(38,0)))::HUGEINT AS DECIMAL(38,0)) FROM a GROUP BY k
SELECT string_agg(s, CAST('; ' AS VARCHAR) ORDER BY id), quantile_cont(v, CAST('0.25' AS DECIMAL(3,2))), quantile_disc(v, CAST('0.75' AS DOUBLE)) FROM a
SELECT id, lag(v, CAST(CAST(2 AS INTEGER) AS BIGINT), CAST(0 AS BIGINT)) OVER w, ntile(CAST(3 AS BIGINT)) OVER w, nth_value(v, CAST(3 AS BIGINT)) OVER w FROM a WINDOW w AS (ORDER BY id)
SELECT id, sum(v) OVER (ORDER BY id ROWS CAST(CAST(1 AS INTEGER) AS BIGINT) PRECEDING), sum(v) OVER (ORDER BY id RANGE CAST(2 AS INTEGER) PRECEDING) FROM a
SELECT day, count(*) OVER (ORDER BY day RANGE CAST('0 months 2 days 0 microseconds' AS INTERVAL) PRECEDING) FROM b
SELECT id FROM a ORDER BY id LIMIT CAST(2 AS BIGINT) OFFSET CAST(1 AS INTEGER)
SELECT * FROM range(CAST(1 AS BIGINT), CAST(3 AS BIGINT)), unnest([CAST('-inf' AS DOUBLE), CAST('inf' AS DOUBLE)])
SELECT x.id, y.id FROM nested x JOIN nested y ON x.r IS NOT DISTINCT FROM y.r OR x.r <= y.r AND x.id > 4
