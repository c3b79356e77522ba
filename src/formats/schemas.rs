//! Generates `schemas/` from the table's columns, as a test that fails when the files are stale.

use std::path::Path;

use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::ArrowSchemaConverter;
use serde_json::{Map, Value, json};

use super::TableVersion;

fn json_schema(field: &Field) -> Value {
    let kind = |name: &str| if field.is_nullable() { json!([name, "null"]) } else { json!(name) };
    match field.data_type() {
        DataType::List(item) => json!({ "type": kind("array"), "items": json_schema(item) }),
        DataType::Struct(fields) => {
            let properties: Map<_, _> = fields.iter().map(|field| (field.name().clone(), json_schema(field))).collect();
            json!({ "type": kind("object"), "properties": properties, "required": properties.keys().collect::<Vec<_>>() })
        }
        DataType::Utf8 => json!({ "type": kind("string") }),
        DataType::Boolean => json!({ "type": kind("boolean") }),
        number => json!({ "type": kind(if number.is_integer() { "integer" } else { "number" }) }),
    }
}

#[test]
fn schemas_are_current() {
    let mut row = json_schema(&Field::new_struct("scene", TableVersion::NEWEST.fields(), false));
    row["title"] = format!("A row of entiflow's scene table, version {}", TableVersion::NEWEST.number()).into();
    let columns =
        ArrowSchemaConverter::new().schema_root("scene").convert(&Schema::new(TableVersion::NEWEST.fields())).unwrap();
    let mut message = Vec::new();
    parquet::schema::printer::print_schema(&mut message, columns.root_schema());
    for (name, text) in
        [("scene.schema.json", format!("{row:#}\n")), ("scene.parquet.txt", String::from_utf8(message).unwrap())]
    {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas").join(name);
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert_eq!(std::fs::read_to_string(&path).unwrap(), text, "run `make schemas`");
    }
}
