//! Things that a caption says are not in its picture: "A cat is not visible", "windows that are not shown".

use super::{Chunk, FactWords, Lexicon, Lists, ParsedMention, Scope, Token};

/// No phrase of absence has more words that count.
const LONGEST_PHRASE: usize = 3;

/// Fills in `said_to_be_absent` for one sentence's mentions. `tokens` end where the sentence does.
pub(super) fn mark_absences(mentions: &mut [ParsedMention], tokens: &[Token], lexicon: &Lexicon) {
    if mentions.iter().all(|mention| mention.denial == Scope::Absent) {
        return;
    }
    let continues_list = |mention: &ParsedMention| {
        let is_joint = |token| matches!(Chunk::of(token, lexicon), Chunk::Conjunction | Chunk::Punctuation);
        mention.setting.follows_mention && tokens[mention.setting.gap_before.clone()].iter().all(is_joint)
    };
    for last in 0..mentions.len() {
        let following = &tokens[mentions[last].tokens.end..];
        if !tells_of_absence(following, lexicon) {
            continue;
        }
        let verb = &lexicon[following[0].word];
        let is_plural = matches!(&*verb.text, "are" | "aren't" | "were");
        let list_start = mentions[..=last].iter().rposition(|mention| !continues_list(mention)).unwrap_or(last);
        // In "the owner of the dog is not shown", the dog is.
        let subjects = match () {
            () if verb.is_on(Lists::RELATIVE) => last..=last,
            () if is_plural && opens_clause(&mentions[list_start]) => list_start..=last,
            () if opens_clause(&mentions[last]) => last..=last,
            () => continue,
        };
        mentions[subjects].iter_mut().for_each(|subject| subject.said_to_be_absent = subject.pronoun.is_none());
    }
}

fn opens_clause(mention: &ParsedMention) -> bool {
    matches!(mention.setting.left_chunk, Chunk::Edge | Chunk::Conjunction | Chunk::Subordinator | Chunk::Punctuation)
}

/// Whether these words start with a whole such statement.
fn tells_of_absence(following: &[Token], lexicon: &Lexicon) -> bool {
    let mut phrase = Vec::with_capacity(LONGEST_PHRASE);
    for (at, token) in following.iter().enumerate() {
        let word = &lexicon[token.word];
        if word.is_on(Lists::COPULA | Lists::ARTICLE | Lists::RELATIVE) || matches!(&*word.text, "can" | "this") {
            continue;
        }
        let is_negated_verb = word.text.ends_with("n't") || word.text == "cannot";
        // Without a verb, it only describes: "a bear with its eyes missing".
        if at == 0 && !is_negated_verb {
            break;
        }
        phrase.push(if is_negated_verb { "not" } else { &word.text });
        if FactWords::Absences.has(&phrase.join(" ")) {
            return following.get(at + 1).is_none_or(|next| ends_statement(next, lexicon));
        }
        if phrase.len() == LONGEST_PHRASE {
            break;
        }
    }
    false
}

/// Not the last word of "is missing a", "is absent of" or "is not shown eating".
fn ends_statement(next: &Token, lexicon: &Lexicon) -> bool {
    match &*lexicon[next.word].text {
        "of" => false,
        "here" | "anywhere" => true,
        _ => !matches!(Chunk::of(next, lexicon), Chunk::Verb | Chunk::Modifier),
    }
}
