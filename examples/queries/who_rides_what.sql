-- Who rides what?
SELECT subject, object, count(*) AS times
FROM 'tables/facts/*.parquet'
WHERE predicate IN ('ride', 'ride on')
GROUP BY ALL
ORDER BY times DESC, subject, object;
