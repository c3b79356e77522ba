//! CoNLL-2012: a document for each image, and a sentence for each caption.

use std::io::Write;
use std::ops::Range;

use super::row::Exported;
use super::{Written, id_as_word};

/// Splits at spaces, at these offsets, and around punctuation that is not inside a word.
fn tokens(letters: &[char], edges: &[usize]) -> Vec<Range<usize>> {
    let in_word = |at: Option<usize>| at.and_then(|at| letters.get(at)).is_some_and(|letter| letter.is_alphanumeric());
    let stands_alone =
        |at: usize| letters[at].is_ascii_punctuation() && !(in_word(at.checked_sub(1)) && in_word(Some(at + 1)));
    let mut tokens: Vec<Range<usize>> = Vec::new();
    for at in (0..letters.len()).filter(|&at| !letters[at].is_whitespace() && !letters[at].is_control()) {
        match tokens.last_mut() {
            Some(last) if last.end == at && !edges.contains(&at) && !stands_alone(at) && !stands_alone(at - 1) => {
                last.end += 1
            }
            _ => tokens.push(at..at + 1),
        }
    }
    tokens
}

pub(super) fn write(out: &mut dyn Write, row: &Exported) -> Written {
    let document = id_as_word(&row.scene.image_id);
    writeln!(out, "#begin document ({document}); part 000")?;
    for (index, caption) in row.scene.captions.iter().enumerate() {
        let letters: Vec<char> = caption.text.chars().collect();
        let mentions = row.mentions(index);
        let tokens = tokens(&letters, &mentions.iter().flat_map(|m| [m.char_start, m.char_end]).collect::<Vec<_>>());
        let mut chains = vec!["-".to_owned(); tokens.len()];
        for (mention, entity) in mentions.iter().filter_map(|mention| Some((mention, mention.entity_index?))) {
            let [first, end] =
                [mention.char_start, mention.char_end].map(|edge| tokens.partition_point(|token| token.start < edge));
            match &mut chains[first..end] {
                [] => {}
                [only] => *only = format!("({entity})"),
                [first, .., last] => (*first, *last) = (format!("({entity}"), format!("{entity})")),
            }
        }
        for (number, (token, chain)) in tokens.iter().zip(chains).enumerate() {
            let word: String = letters[token.clone()].iter().collect();
            writeln!(out, "{document}\t0\t{number}\t{word}\t-\t*\t-\t-\t-\t-\t*\t{chain}")?;
        }
        out.write_all(if tokens.is_empty() { b"" } else { b"\n" })?;
    }
    Ok(writeln!(out, "#end document")?)
}
