//! Turning the bytes that people save into text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
pub use encoding_rs::Encoding;
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// With fewer bytes beyond ASCII than this, the detector often mistakes Western text for another language's.
const DETECTOR_NEEDS: usize = 64;

/// The encoding of text that starts with `head`; `None` while all of it is ASCII, which any of them could be.
pub fn detect(head: &[u8], is_whole: bool) -> Option<&'static Encoding> {
    if let Some((encoding, _)) = Encoding::for_bom(head) {
        return Some(encoding);
    }
    let start = &head[..head.len().min(512)];
    let zeros = |offset: usize| start.iter().skip(offset).step_by(2).filter(|byte| **byte == 0).count();
    match (zeros(0) * 4 > start.len(), zeros(1) * 4 > start.len()) {
        (true, false) => return Some(UTF_16BE),
        (false, true) => return Some(UTF_16LE),
        _ if head.is_ascii() => return None,
        _ => {}
    }
    // Damaged UTF-8 is still UTF-8: read as anything else, all its sound characters would be garbled in silence.
    let (mut sound, mut broken) = (0, 0);
    for chunk in head.utf8_chunks() {
        sound += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        broken += usize::from(!chunk.invalid().is_empty());
    }
    if sound + usize::from(!is_whole && !head.last()?.is_ascii()) >= broken {
        return Some(UTF_8);
    }
    if head.iter().filter(|byte| !byte.is_ascii()).count() < DETECTOR_NEEDS {
        return Some(WINDOWS_1252);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(head, is_whole);
    Some(detector.guess(None, Utf8Detection::Deny))
}

/// As [`decode`], with every kind of line end as `\n`.
pub fn decode_lines(bytes: &[u8]) -> Result<String, String> {
    Ok(decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A whole file as text, or the cause of why it is not text.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, is_damaged) = detect(bytes, true).unwrap_or(UTF_8).decode(bytes);
    let line_of = |c: char| text.find(c).map(|position| text[..position].matches('\n').count() + 1);
    if let Some(line) = line_of('\0') {
        return Err(format!("it is not a text file: line {line} holds a zero byte"));
    }
    match line_of(char::REPLACEMENT_CHARACTER).filter(|_| is_damaged) {
        Some(line) => Err(format!("line {line} is not valid {}", encoding.name())),
        None => Ok(text.into_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_saving_gives_the_same_text() {
        let text = "city: Zürich £5\n";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let marked = [b"\xEF\xBB\xBF", text.as_bytes()].concat();
        let windows = WINDOWS_1252.encode(text).0.into_owned();
        for bytes in [[b"\xFF\xFE", &little[..]].concat(), little, big, marked, windows] {
            assert_eq!(decode(&bytes).as_deref(), Ok(text));
        }
    }

    #[test]
    fn damaged_utf_8_is_refused_and_not_read_as_something_else() {
        let bytes = ["Zürich\nMalmö\nK".as_bytes(), b"\xF6ln\n"].concat();
        assert_eq!(decode(&bytes), Err("line 3 is not valid UTF-8".to_owned()));
    }
}
