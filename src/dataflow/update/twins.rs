//! A row without an id is named by its picture, so a change might add an image that the table has under its id.

use compact_str::CompactString;
use rustc_hash::FxHashSet;

use crate::error::Result;
use crate::formats::ByPicture;
use crate::table::Parts;

/// What to say of the first new image that is in the table by its other name. `pictures` are the changes' ids and
/// file names, and `changed` all their ids. Both have been looked up.
pub(super) fn first_twin(
    parts: &Parts,
    pictures: Vec<(CompactString, String)>,
    changed: &[CompactString],
) -> Result<Option<String>> {
    let new = pictures.into_iter().filter(|(id, _)| parts.place(id).is_none());
    let (without_ids, with_ids): (Vec<_>, Vec<_>) = new.partition(|(id, name)| id == name);
    // It may be deleted to make way.
    let changed: FxHashSet<&str> = changed.iter().map(CompactString::as_str).collect();
    if let Some((id, name)) =
        with_ids.iter().find(|(_, name)| parts.place(name).is_some() && !changed.contains(&**name))
    {
        return Ok(Some(format!(
            "its image {id} would be added, though the table has its picture as image {name}; --column image_id=file_name names rows by their pictures"
        )));
    }
    let without_ids = ByPicture::new(without_ids.into_iter().map(|(id, name)| (name, id)));
    let mut fault = None;
    if !without_ids.is_empty() {
        parts.for_each_picture(|id, name| {
            if let Some(new) = without_ids.get(name).filter(|_| fault.is_none() && id != name && !changed.contains(id)) {
                fault = Some(format!(
                    "its image {new} would be missed or added again, as the table has that picture as image {id}; give the rows their image_id, or the file of boxes beside them"
                ));
            }
        })?;
    }
    Ok(fault)
}
