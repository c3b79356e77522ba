-- What do people call each category?
SELECT category, lemma, count(DISTINCT (image_id, mention_index)) AS mentions
FROM 'tables/mentions/*.parquet'
JOIN 'tables/links/*.parquet' USING (image_id, entity_index)
JOIN 'tables/regions/*.parquet' USING (image_id, region_index)
WHERE category IS NOT NULL AND NOT pronoun
GROUP BY ALL
ORDER BY mentions DESC, category, lemma;
