//! Turning the bytes of a file into text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

/// The encoding of text that starts with `head`: the one that its byte order mark names, or else the detector's.
pub fn detect(head: &[u8], is_whole: bool) -> &'static Encoding {
    if let Some((encoding, _)) = Encoding::for_bom(head) {
        return encoding;
    }
    // The detector gives the same answer for UTF-8, but takes many times as long.
    if str::from_utf8(head).err().is_none_or(|error| !is_whole && error.error_len().is_none()) {
        return encoding_rs::UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(head, is_whole);
    // The detector takes a country as its hint. Without one, it reads a lone `£` or `ø` as Polish or Lithuanian.
    detector.guess(Some(b"uk"), Utf8Detection::Allow)
}

/// As [`decode`], with every kind of line end as `\n`.
pub fn decode_lines(bytes: &[u8]) -> Result<String, String> {
    Ok(decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A whole file as text, or the reason why it is not text.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, is_damaged) = detect(bytes, true).decode(bytes);
    let line_of = |c: char| text.find(c).map(|position| text[..position].matches('\n').count() + 1);
    if let Some(line) = line_of('\0') {
        return Err(format!(
            "it is not a text file, or is UTF-16 with no byte order mark: line {line} holds a zero byte"
        ));
    }
    match line_of(char::REPLACEMENT_CHARACTER).filter(|_| is_damaged) {
        Some(line) => Err(format!("line {line} is not valid {}", encoding.name())),
        None => Ok(text.into_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "city: Zürich £5\n";

    #[test]
    fn each_way_of_saving_gives_the_same_text() {
        let marked = format!("\u{feff}{TEXT}");
        let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let windows = encoding_rs::WINDOWS_1252.encode(TEXT).0.into_owned();
        for bytes in [little, big, marked.into_bytes(), windows, TEXT.into()] {
            assert_eq!(decode(&bytes).as_deref(), Ok(TEXT));
        }
    }

    #[test]
    fn a_few_western_letters_are_windows_1252_and_russian_text_is_not() {
        let russian = "Москва — столица России и крупнейший по численности населения город страны.\n".repeat(3);
        let western = ["Price (£)\n", "Tromsø\n", "Forlì\n", "20°C\n"].map(|text| (encoding_rs::WINDOWS_1252, text));
        for (encoding, text) in western.into_iter().chain([(encoding_rs::WINDOWS_1251, &*russian)]) {
            assert_eq!(decode(&encoding.encode(text).0).as_deref(), Ok(text));
        }
    }

    #[test]
    fn utf_16_without_a_mark_is_refused_by_name() {
        let bytes: Vec<u8> = TEXT.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(decode(&bytes).unwrap_err().contains("UTF-16"));
    }

    #[test]
    fn a_damaged_file_is_refused_with_its_line() {
        let bytes = ["\u{feff}Zürich\nMalmö\nK".as_bytes(), b"\xF6ln\n"].concat();
        assert_eq!(decode(&bytes), Err("line 3 is not valid UTF-8".to_owned()));
    }
}
