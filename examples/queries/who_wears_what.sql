-- Who wears what?
SELECT wearer.label AS wearer, garment.label AS garment, count(*) AS times
FROM 'tables/relations/*.parquet' AS relation
JOIN 'tables/entities/*.parquet' AS wearer ON (wearer.image_id, wearer.entity_index) = (relation.image_id, relation.source)
JOIN 'tables/entities/*.parquet' AS garment ON (garment.image_id, garment.entity_index) = (relation.image_id, relation.target)
WHERE relation.kind = 'wears'
GROUP BY ALL
ORDER BY times DESC, 1, 2;
