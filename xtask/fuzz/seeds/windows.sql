WITH hot AS (SELECT pump, level FROM tanks WHERE level BETWEEN 1 AND 2 OR pump IN (1, 2))
SELECT pump, avg(level) AS mean, count(*) FILTER (WHERE level > 1.5) AS high
FROM hot GROUP BY pump, HOP(time, INTERVAL '1' SECOND, INTERVAL '2' SECOND) HAVING max(level) > 0
