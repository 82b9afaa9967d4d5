SELECT * FROM (VALUES
  (NULL, NULL, NULL), ([], {'a': NULL, 'b c': NULL}, MAP {}), ([3, NULL, 1], {'a': 1, 'b c': ['x', NULL]}, MAP {'k': 1, 'j': NULL}),
  ([3], {'a': 2, 'b c': []}, MAP {'j': 2}), ([NULL], {'a': 1, 'b c': ['x']}, MAP {'j': NULL, 'k': 1})
) x(l, r, m), unnest([NULL, 0, 1, -1, 3, 9]) y(i)

l
r
m
[i, 2]
len(l)
l[i]
list_contains(l, i)
l || [i]
list_concat(l, [i])
list_sort(l)
list_transform(l, lambda x: x + i)
list_transform(l, lambda x, j: x * j)
list_transform(l, lambda x: list_transform(l, lambda y: x - y + i))
list_filter(l, lambda x: x > i)
list_filter([CASE WHEN i > 0 THEN 'positive' END, 'any'], lambda reason: reason IS NOT NULL)
len(list_filter(list_zip(l, [3, i]), lambda pair: NOT (pair[1] IS NOT DISTINCT FROM pair[2])))
range(i)
range(1, i)
generate_series(0, i)
r.a
r."b c"[1]
{'x': i, 'y': {'z': l}}
r::STRUCT("b c" VARCHAR[], a DOUBLE)
l::BIGINT[]
l::VARCHAR[]
m::MAP(VARCHAR, BIGINT)
m['k']
map_keys(m)
map_values(m)
map_entries(m)
map_contains(m, 'j')
MAP {'i': i}
l = [3, NULL, 1]
l < [3, 1]
l IS NOT DISTINCT FROM [i]
r = {'a': 1, 'b c': ['x', NULL]}
r > {'a': 1, 'b c': ['x']}
r IS NULL
m IS NOT DISTINCT FROM MAP {'k': 1, 'j': NULL}
(i, r.a) = (1, 1)
(i, r.a) < (1, 2)
coalesce(l, [0])
CASE WHEN i > 0 THEN r END
l::VARCHAR
r::VARCHAR
m::VARCHAR
(i, r.a) <> (1, NULL)
list_contains([-(i / 1 * 0), i / 0], i / i - 1)
list_concat(l, NULL)
MAP {1: 'a', 3: NULL}[i]
list_sort([i / 0, 1, NULL, -(0::DOUBLE)])
(i, r."b c"[1], l)::VARCHAR
row(i)::VARCHAR
