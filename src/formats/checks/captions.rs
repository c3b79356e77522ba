//! Whether captions look like sentences.

use super::Sample;
use crate::engine::rows::{Kind, Shape, is_numbered_caption};

/// A test of one caption, and what to say of a table in which it holds of most.
type Sign = (fn(&str) -> bool, &'static str);

const SIGNS: [Sign; 6] = [
    (|text| text.is_empty(), "are empty"),
    (is_in_another_script, "are not in Latin letters, and only English is understood"),
    (is_printed_list, "are lists or objects that were saved as text; give a row for each caption, or a real list"),
    (is_chat, "hold the marks of a chat, such as <image>; keep only the answer"),
    (is_no_word, "are numbers or names of files; --column captions=NAME names the right column"),
    (
        |text| !text.contains(char::is_whitespace),
        "are single words; if a list is one caption's tokens, join them with spaces",
    ),
];

/// What R, pandas, SQL and spreadsheets write for a missing value.
const MARKS_OF_NONE: [&str; 6] = ["NA", "nan", "NaN", "None", "NULL", "#N/A"];

pub(super) fn doubt(sample: &Sample) -> Option<String> {
    let texts: Vec<&str> =
        sample.scenes.iter().flat_map(|scene| &scene.captions).map(|caption| caption.text.trim()).collect();
    if texts.is_empty() && !sample.scenes.is_empty() && sample.shape.is_some() {
        return Some(format!(
            "{}: its first rows have no captions; --column captions=NAME names their column",
            sample.name
        ));
    }
    let mut unread = sample.shape.iter().flat_map(Shape::unread).filter(|column| column.kind == Kind::Text);
    if let Some(column) = unread.find(|column| is_numbered_caption(&column.name)) {
        return Some(format!(
            "{}: did not read `{}` as captions; name all such columns caption_1, caption_2 and so on",
            sample.name, column.name
        ));
    }
    SIGNS
        .iter()
        .find_map(|(holds, fault)| {
            let mut found = texts.iter().filter(|text| holds(text));
            let example: String = found.next()?.chars().take(40).collect();
            ((1 + found.count()) * 2 > texts.len())
                .then(|| format!("{}: most of its captions, such as {example:?}, {fault}", sample.name))
        })
        .or_else(|| {
            let mark = texts.iter().find(|text| MARKS_OF_NONE.contains(text))?;
            Some(format!("{}: kept {mark:?} as a caption; leave a missing one empty", sample.name))
        })
}

fn is_in_another_script(text: &str) -> bool {
    text.chars()
        .find(|letter| letter.is_alphabetic())
        .is_some_and(|letter| letter >= '\u{370}' && !('\u{ff00}'..'\u{ff60}').contains(&letter))
}

fn is_printed_list(text: &str) -> bool {
    ["['", "[\"", "[{", "{'", "{\""].iter().any(|start| text.starts_with(start))
        || text.starts_with('[') && text.ends_with(']')
}

fn is_chat(text: &str) -> bool {
    text.contains('<') && ["<image>", "<|im_", "<|user|>"].iter().any(|mark| text.contains(mark))
        || text.contains("ASSISTANT:")
}

fn is_no_word(text: &str) -> bool {
    let is_file = || text.contains("://") || crate::formats::picture::without_picture_extension(text).is_some();
    !text.contains(char::is_alphabetic) || !text.contains(' ') && is_file()
}
