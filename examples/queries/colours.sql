-- What colours are the things of each category, whatever the captions call them?
SELECT entity.expected_category AS category, fact.object AS colour, count(*) AS times
FROM 'tables/facts/*.parquet' AS fact
JOIN 'tables/entities/*.parquet' AS entity ON (entity.image_id, entity.entity_index) = (fact.image_id, fact.subject_index)
WHERE fact.kind = 'color' AND entity.expected_category IS NOT NULL
GROUP BY ALL
ORDER BY times DESC, category, colour;
