-- Which words name things that nothing backs?
SELECT lemma, count(*) AS mentions
FROM 'tables/mentions/*.parquet'
WHERE support < 0.5
GROUP BY ALL
ORDER BY mentions DESC, lemma;
