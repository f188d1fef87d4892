//! What the name of a column says of its values. It is never the only evidence.

/// Whether a name is that of a column of subjects, the least likely first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    Other,
    /// Of the codes of anything, such as `shop_id`.
    Id,
    /// Such as `patient` or `customer_no`.
    Subject,
}

const IDS: &str = "id ids uuid guid key no nr num number code";
const PEOPLE: &str = "patient subject participant person user customer client member student employee applicant \
                      passenger player author speaker writer donor respondent contact owner";
const OTHER_SUBJECTS: &str = "subj pid mrn account household family device session animal specimen email username";
const NAME_PARTS: &str = "first last full given family middle maiden sur fore";
const NAMES: &str = "name surname forename firstname lastname fullname nom nombre nome vorname nachname";
const TIMES: &str = "time timestamp ts t date datetime year month week day period step epoch frame tick";

/// In lower case; `patientID` and `patient_id` both have two.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_alphabetic() { letter } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

pub fn is_in(word: &str, lists: &[&str]) -> bool {
    lists.iter().flat_map(|list| list.split_whitespace()).any(|listed| listed == word)
}

pub fn naming(name: &str) -> Naming {
    let words = words(name);
    let is_subject = |word: &String| {
        is_in(word.strip_suffix("id").filter(|it| it.len() > 2).unwrap_or(word), &[PEOPLE, OTHER_SUBJECTS])
    };
    let names_subjects =
        words.iter().any(is_subject) && words.iter().all(|word| is_subject(word) || is_in(word, &[IDS, "name"]));
    match words.last() {
        _ if names_subjects => Naming::Subject,
        Some(last) if is_in(last, &["id uuid guid"]) => Naming::Id,
        _ => Naming::Other,
    }
}

/// Such as `name`, `last_name` or `patient`, but not `product_name`.
pub fn is_person(name: &str) -> bool {
    let words = words(name);
    // An e-mail has a subject too.
    words != ["subject"]
        && words.iter().any(|word| is_in(word, &[NAMES, PEOPLE]))
        && words.iter().all(|word| is_in(word, &[NAMES, PEOPLE, NAME_PARTS]))
}

/// Of things whose names are written as people's are.
pub fn is_title(name: &str) -> bool {
    const THINGS: &str = "title headline text product item company employer brand model subject job occupation city town place street school";
    words(name).iter().any(|word| is_in(word, &[THINGS]))
}

pub fn is_telephone(name: &str) -> bool {
    words(name)
        .iter()
        .any(|word| word.contains("phone") || word.starts_with("telef") || is_in(word, &["tel mobile cell fax msisdn"]))
}

pub fn is_birth(name: &str) -> bool {
    const STEMS: [&str; 7] = ["birth", "geburt", "geboorte", "naissance", "nacimiento", "nascimento", "nascita"];
    words(name).iter().any(|word| is_in(word, &["dob yob born bday"]) || STEMS.iter().any(|stem| word.contains(stem)))
}

/// Such as `year` or `unix_timestamp`, but not `response_time`.
pub fn is_time(name: &str) -> bool {
    let words = words(name);
    matches!(&words[..], [word] if is_in(word, &[TIMES])) || words.iter().any(|word| is_in(word, &["timestamp unix"]))
}

/// Such as `date_of_sale` or `created`.
pub fn has_time(name: &str) -> bool {
    words(name).iter().any(|word| is_in(word, &[TIMES, "at on when moment created updated modified start end"]))
}

pub fn ends_in_time(name: &str) -> bool {
    is_time(name) || words(name).last().is_some_and(|word| is_in(word, &[TIMES, "at"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subjects_are_told_from_their_properties() {
        assert!(["patient", "PatientID", "customer no.", "userid"].iter().all(|name| naming(name) == Naming::Subject));
        assert!(["customer_type", "user age", "paid"].iter().all(|name| naming(name) == Naming::Other));
        assert!(naming("shop_id") == Naming::Id && is_person("Last Name") && !is_person("product_name"));
    }
}
