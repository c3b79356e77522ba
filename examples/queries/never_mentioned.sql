-- Which categories are in the picture, and yet in no caption?
WITH presence AS (
    SELECT image_id, category, bool_or(entity_index IS NOT NULL) AS mentioned
    FROM 'tables/regions/*.parquet'
    LEFT JOIN 'tables/links/*.parquet' USING (image_id, region_index)
    WHERE category IS NOT NULL
    GROUP BY ALL
)
SELECT category, count(*) AS images, count(*) FILTER (NOT mentioned) AS never_mentioned
FROM presence
GROUP BY category
ORDER BY never_mentioned DESC, category;
