//! Whether texts are in English, by their letters and their commonest words.

use unicode_segmentation::UnicodeSegmentation;

/// Those that other languages in Latin letters seldom have as words.
const COMMON_WORDS: &str = "the and of to is it that this for with you your my have has not be are was were on at from but \
    they he she we what how why can do does if or about there when would will been its an i it's i'm don't can't";
/// A shorter text may well be English without any of them.
const TELLING_WORDS: usize = 6;
/// Of texts or of letters, a larger share than this that is not English calls for a multilingual encoder.
const FOREIGN_SHARE: f64 = 0.25;

/// Names and short phrases in Latin letters show no language, and count as English.
pub fn is_english<'a>(texts: impl Iterator<Item = &'a str>) -> bool {
    const READ_WORDS: usize = 200;
    let common = foldhash::HashSet::from_iter(COMMON_WORDS.split_whitespace());
    let [mut all, mut foreign, mut letters, mut not_latin] = [0.0; 4];
    for text in texts {
        let words = text.unicode_words().filter(|word| !word.contains(char::is_numeric)).take(READ_WORDS);
        let words = Vec::from_iter(words.map(|word| word.to_lowercase().replace('’', "'")));
        let known = words.iter().filter(|word| common.contains(word.as_str())).count();
        all += f64::from(!words.is_empty());
        foreign += f64::from(words.len() >= TELLING_WORDS && 12 * known < words.len());
        for letter in words.iter().flat_map(|word| word.chars()).filter(|letter| letter.is_alphabetic()) {
            letters += 1.0;
            not_latin += f64::from(letter > '\u{24f}');
        }
    }
    foreign <= FOREIGN_SHARE * all && not_latin <= FOREIGN_SHARE * letters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_and_scripts_show_their_language_and_names_do_not() {
        let english = "Why has my parcel still not arrived at home?";
        for (text, expected) in [
            (english, true),
            ("Senior data engineer", true),
            ("", true),
            ("Mein Paket ist leider immer noch nicht angekommen", false),
            ("¿Por qué no ha llegado todavía mi paquete a casa?", false),
            ("Где посылка", false),
            ("我的包裹还没到", false),
        ] {
            assert_eq!(is_english([text].into_iter()), expected, "{text}");
        }
        assert!(!is_english([english, "Mon colis n'est toujours pas arrivé chez moi"].into_iter()));
    }
}
