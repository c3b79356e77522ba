"""The SQL files' questions, in Polars. Run it beside the folder of `entiflow export --format tables -o tables`."""

import polars as pl


def table(name: str) -> pl.LazyFrame:
    return pl.scan_parquet(f"tables/{name}/*.parquet")


def ranked(rows: pl.LazyFrame, count: str, *names: str) -> pl.DataFrame:
    return rows.sort(-pl.col(count).cast(pl.Int64), *names).collect()


def never_mentioned() -> pl.DataFrame:
    boxes = table("regions").drop_nulls("category").join(table("links"), ["image_id", "region_index"], "left")
    presence = boxes.group_by("image_id", "category").agg(unsaid=pl.col("entity_index").is_null().all())
    counts = presence.group_by("category").agg(images=pl.len(), never_mentioned=pl.col("unsaid").sum())
    return ranked(counts, "never_mentioned", "category")


def names() -> pl.DataFrame:
    linked = table("mentions").filter(~pl.col("pronoun")).join(table("links"), ["image_id", "entity_index"])
    named = linked.join(table("regions").drop_nulls("category"), ["image_id", "region_index"])
    counts = named.group_by("category", "lemma").agg(mentions=pl.struct("image_id", "mention_index").n_unique())
    return ranked(counts, "mentions", "category", "lemma")


def who_wears_what() -> pl.DataFrame:
    pairs = table("relations").filter(kind="wears")
    for end, role in [("source", "wearer"), ("target", "garment")]:
        labels = table("entities").select("image_id", pl.col("entity_index").alias(end), pl.col("label").alias(role))
        pairs = pairs.join(labels, ["image_id", end])
    return ranked(pairs.group_by("wearer", "garment").agg(times=pl.len()), "times", "wearer", "garment")


def who_rides_what() -> pl.DataFrame:
    rides = table("facts").filter(pl.col("predicate").is_in(["ride", "ride on"]))
    return ranked(rides.group_by("subject", "object").agg(times=pl.len()), "times", "subject", "object")


def colours() -> pl.DataFrame:
    entities = table("entities").select("image_id", subject_index="entity_index", category="expected_category")
    facts = table("facts").filter(kind="color").join(entities.drop_nulls("category"), ["image_id", "subject_index"])
    return ranked(facts.group_by("category", colour="object").agg(times=pl.len()), "times", "category", "colour")


def unsupported() -> pl.DataFrame:
    counts = table("mentions").filter(pl.col("support") < 0.5).group_by("lemma").agg(mentions=pl.len())
    return ranked(counts, "mentions", "lemma")


if __name__ == "__main__":
    for question in (never_mentioned, names, who_wears_what, who_rides_what, colours, unsupported):
        print(question.__name__, question().head(10))
