//! Hides a caption's Markdown, letter for letter, so that every offset still points into the untouched text.
//!
//! Models leave marks unbalanced and cut their answers short, so this reads line by line, and does not parse.

use std::ops::Range;

/// What takes the place of a mark, and of each letter of a heading. It makes no token.
pub(super) const HIDDEN: char = '\u{1}';

pub(super) const PARAGRAPH_END: char = '\u{2029}';

pub(super) fn is_line_break(letter: char) -> bool {
    matches!(letter, '\n' | '\r' | '\u{85}' | '\u{2028}' | PARAGRAPH_END)
}

pub(super) fn hide_markup(letters: &mut [char]) {
    let text_end = letters.iter().rposition(|letter| letter.is_alphanumeric()).map_or(0, |last| last + 1);
    let mut start = 0;
    for line in letters.split_mut(|&letter| is_line_break(letter)) {
        let text = marker_length(line);
        let title = text + title_length(&line[..text], &line[text..]);
        // A title that nothing follows is the caption itself.
        let hidden = if start + title < text_end { title } else { text };
        line[..hidden].fill(HIDDEN);
        hide_marks(line);
        start += line.len() + 1;
    }
}

fn run_length(letters: &[char], belongs: impl Fn(char) -> bool) -> usize {
    letters.iter().take_while(|&&letter| belongs(letter)).count()
}

/// Of the indent, bullets, numbers, quotation marks and hashes that open a line.
fn marker_length(line: &[char]) -> usize {
    let mut length = 0;
    loop {
        length += run_length(&line[length..], char::is_whitespace);
        let rest = &line[length..];
        let digits = run_length(rest, |letter| letter.is_ascii_digit());
        let marker = match rest[digits..] {
            ['.' | ')', ..] if (1..=3).contains(&digits) => digits + 1,
            ['#', ..] if digits == 0 => run_length(rest, |letter| letter == '#'),
            ['-' | '+' | '*' | '•' | '>', ..] if digits == 0 => 1,
            _ => return length,
        };
        if !rest.get(marker).is_some_and(|next| next.is_whitespace()) {
            return length;
        }
        length += marker;
    }
}

/// Of a heading, a line that is all in bold, or a lead-in such as `**Foreground:**`.
fn title_length(marker: &[char], text: &[char]) -> usize {
    if marker.contains(&'#') {
        return text.len();
    }
    let is_emphasis = |letter| matches!(letter, '*' | '_');
    let opening = run_length(text, is_emphasis);
    if opening == 0 {
        return 0;
    }
    let closing = opening + run_length(&text[opening..], |letter| !is_emphasis(letter));
    let end = closing + run_length(&text[closing..], is_emphasis);
    let is_item = marker.iter().any(|letter| !letter.is_whitespace());
    match (text[closing - 1], text.get(end)) {
        _ if end == closing => 0,
        (':', _) => end,
        (_, Some(':')) => end + 1,
        (last, _) if last != '.' && !is_item && text[end..].iter().all(|letter| letter.is_whitespace()) => end,
        _ => 0,
    }
}

/// Emphasis, code marks and links. A table's bars end its cells as paragraphs.
fn hide_marks(line: &mut [char]) {
    for at in 0..line.len() {
        let within_word = |line: &[char]| {
            at > 0 && line[at - 1].is_alphanumeric() && line.get(at + 1).is_some_and(|next| next.is_alphanumeric())
        };
        match line[at] {
            '_' if within_word(line) => line[at] = ' ',
            // Some keyboards type it for an apostrophe.
            '`' if within_word(line) => {}
            '*' | '_' | '`' | '~' | '[' => line[at] = HIDDEN,
            ']' => {
                let hidden = link_end(line, at);
                line[hidden].fill(HIDDEN);
            }
            '|' => line[at] = PARAGRAPH_END,
            _ => {}
        }
    }
}

/// The closing bracket, with the address after it if there is one.
fn link_end(line: &[char], bracket: usize) -> Range<usize> {
    let rest = &line[bracket + 1..];
    let address = run_length(rest, |letter| !matches!(letter, ')' | ' ' | ']'));
    let is_link = rest.first() == Some(&'(') && rest.get(address) == Some(&')');
    bracket..bracket + 1 + if is_link { address + 1 } else { 0 }
}

#[test]
fn marks_and_titles_are_hidden_and_text_is_kept() {
    let cases = [
        ("**Foreground:** a red car", "··············· a red car"),
        ("- **Left**: a *red* car", "··········· a ·red· car"),
        ("## Scene\n1. A dog\n2) A cat", "········\n···A dog\n···A cat"),
        ("**Overview**\nA dog.", "············\nA dog."),
        ("**A dog on a sofa**", "··A dog on a sofa··"),
        ("# A dog", "··A dog"),
        ("- **A dog**\n- **A cat**", "····A dog··\n····A cat··"),
        ("a [dog](x.html) and **a cat", "a ·dog········· and ··a cat"),
        ("| dog | cat |", "\u{2029} dog \u{2029} cat \u{2029}"),
        ("2 dogs, a man`s #1 hot_dog", "2 dogs, a man`s #1 hot dog"),
        ("***", "···"),
    ];
    for (text, expected) in cases {
        let mut letters: Vec<char> = text.chars().collect();
        hide_markup(&mut letters);
        assert_eq!(letters.iter().collect::<String>().replace(HIDDEN, "·"), expected);
    }
}
