SELECT o.id, p.time - o.time AS wait FROM orders o JOIN payments p ON o.id = p.id AND p.time BETWEEN o.time AND o.time + INTERVAL '10' SECOND
UNION ALL BY NAME SELECT CASE WHEN t.shares > 1 THEN q.price END::f32 AS price FROM trades t ASOF LEFT JOIN quotes q USING (symbol, time)
