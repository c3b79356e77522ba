//! A verb's dictionary form, which the word table has only for nouns.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::lists::{entries, split_words};
use super::{Lexicon, PartOfSpeech};

static IRREGULAR: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    let verbs = entries(include_str!("lists/verbs.txt"));
    verbs.flat_map(|(verb, forms)| split_words(forms).map(move |form| (form, verb))).collect()
});

fn is_vowel(letter: u8) -> bool {
    matches!(letter, b'a' | b'e' | b'i' | b'o' | b'u')
}

/// Whether it ends in one vowel and one consonant, as "hop" does. Such a verb would double that consonant.
fn ends_short(stem: &str) -> bool {
    matches!(*stem.as_bytes(), [.., before, vowel, last]
        if !is_vowel(before) && is_vowel(vowel) && !is_vowel(last) && !matches!(last, b'w' | b'x' | b'y'))
}

/// `form` is in lower case.
pub(crate) fn verb_lemma(form: &str, lexicon: &Lexicon) -> String {
    if let Some(&verb) = IRREGULAR.get(form) {
        return verb.to_owned();
    }
    let is_verb = |text: &str| lexicon.id(text).is_some_and(|word| lexicon[word].can_be(PartOfSpeech::Verb));
    if let Some(stem) = form.strip_suffix("ies").or(form.strip_suffix("ied")).filter(|stem| stem.len() > 1) {
        return format!("{stem}y");
    }
    if let Some(stem) = form.strip_suffix('s').filter(|stem| !stem.ends_with(['s', 'u'])) {
        return super::plural::without_added_e(stem).filter(|_| !is_verb(stem)).unwrap_or(stem).to_owned();
    }
    // "Bring" and "feed" have no ending.
    let has_a_vowel = |stem: &&str| stem.bytes().any(|letter| is_vowel(letter) || letter == b'y');
    let stem = form.strip_suffix("ing").or(form.strip_suffix("ed").filter(|stem| !stem.ends_with('e')));
    let Some(stem) = stem.filter(has_a_vowel) else { return form.to_owned() };
    if let [.., before, last] = *stem.as_bytes()
        && before == last
        && last.is_ascii()
        && !is_vowel(last)
    {
        let single = &stem[..stem.len() - 1];
        let is_own = matches!(last, b'l' | b's' | b'f' | b'z') && !is_verb(single);
        return if is_verb(stem) || is_own { stem } else { single }.to_owned();
    }
    let with_e = format!("{stem}e");
    let takes_e = match (is_verb(stem), is_verb(&with_e)) {
        (true, false) => false,
        (false, true) => true,
        _ => ends_short(stem),
    };
    if takes_e { with_e } else { stem.to_owned() }
}

/// "running" for "run".
pub(crate) fn present_participle(verb: &str) -> String {
    let syllables =
        verb.as_bytes().chunk_by(|a, b| is_vowel(*a) == is_vowel(*b)).filter(|run| is_vowel(run[0])).count();
    if let Some(stem) = verb.strip_suffix("ie") {
        return format!("{stem}ying");
    }
    match verb.strip_suffix('e').filter(|stem| stem.len() > 1 && !stem.ends_with(['e', 'o'])) {
        Some(stem) => format!("{stem}ing"),
        None if syllables == 1 && ends_short(verb) => format!("{verb}{}ing", verb.chars().last().unwrap_or_default()),
        None => format!("{verb}ing"),
    }
}

#[test]
fn verbs_go_to_their_lemmas_and_back() {
    let verbs = "ride sit run fly watch stare hop hope swing pass use travel lie bring feed fill dress ski race";
    let word = |text: &str| format!("{text}\t9\t{text}\tv\t0\tother\t\t1\n");
    let lexicon = Lexicon::from_table(&verbs.split(' ').chain(["rid", "star"]).map(word).collect::<String>()).unwrap();
    for verb in verbs.split(' ') {
        assert_eq!(verb_lemma(verb, &lexicon), verb);
        assert_eq!(verb_lemma(&present_participle(verb), &lexicon), verb);
    }
    let forms = ["rides", "ridden", "flies", "watches", "passes", "used", "travelling", "filled", "sat", "zorbing"];
    let lemmas = ["ride", "ride", "fly", "watch", "pass", "use", "travel", "fill", "sit", "zorb"];
    assert_eq!(forms.map(|form| verb_lemma(form, &lexicon)), lemmas);
}
