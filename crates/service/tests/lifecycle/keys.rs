//! Signed bytes, and the keys that sign them.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::TimeDelta;
use hallmark_proof::{Bundle, Verifier};
use hallmark_service::{Verification, read_bundle};
use serde_json::json;

use crate::story::*;

impl Story {
    fn key(&self) -> Verifier {
        self.app.log.verifier_key().parse().unwrap()
    }

    fn bundle(&self) -> Bundle {
        self.wait(self.app.certification.bundle(ORDERS)).unwrap()
    }

    fn rotate(&self) {
        self.wait(self.app.admin.rotate_key(&who("admin"), body(json!({})))).unwrap();
    }

    /// Gives the tables that this puts at risk.
    fn expose(&self, key: &Verifier, since: Option<String>) -> Vec<String> {
        let (id, why) = (hex::encode(key.id()), json!({"reason": "A laptop was lost", "since": since}));
        self.wait(self.app.admin.mark_compromised(&who("admin"), &id, body(why))).unwrap().tables
    }

    fn verifies(&self, bundle: &Bundle, key: &Verifier) -> bool {
        Verification::of(bundle, key, self.now(), false).holds()
    }
}

#[test]
fn a_bundle_with_any_one_signed_byte_changed_fails() {
    let story = Story::reviewed(START, "", json!({}));
    story.rotate();
    let (key, whole) = (story.key(), serde_json::to_value(story.bundle()).unwrap());
    let verifies = |pointer: &str, value| {
        let mut changed = whole.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        read_bundle(&changed.to_string()).is_ok_and(|bundle| story.verifies(&bundle, &key))
    };
    assert!(verifies("/index", whole["index"].clone()));

    let envelopes = ["/envelope", "/status", "/keys/0"];
    let proof = (0..whole["proof"].as_array().unwrap().len()).map(|step| format!("/proof/{step}"));
    let parts = envelopes.iter().flat_map(|path| [format!("{path}/payload"), format!("{path}/signatures/0/sig")]);
    for pointer in parts.chain(proof).chain(["/entry", "/keys/0/signatures/1/sig"].map(str::to_owned)) {
        let bytes = BASE64_STANDARD.decode(text(whole.pointer(&pointer).unwrap())).unwrap();
        for (place, changed) in each_changed(&bytes) {
            assert!(!verifies(&pointer, BASE64_STANDARD.encode(changed).into()), "{pointer}, byte {place}");
        }
    }
    // The checkpoint also has a line of the key that was retired, which is not asked.
    let retired = text(&whole["checkpoint"])
        .lines()
        .skip(4)
        .find(|line| !BASE64_STANDARD.decode(line.rsplit(' ').next().unwrap()).unwrap().starts_with(&key.id()));
    let note = text(&whole["checkpoint"]).replace(&format!("{}\n", retired.unwrap()), "");
    assert!(verifies("/checkpoint", note.clone().into()));
    let types =
        envelopes.map(|path| (format!("{path}/payloadType"), text(&whole.pointer(path).unwrap()["payloadType"])));
    for (pointer, words) in types.into_iter().chain([("/checkpoint".to_owned(), &*note)]) {
        for (place, changed) in each_changed(words.as_bytes()) {
            assert!(!verifies(&pointer, String::from_utf8_lossy(&changed).into()), "{pointer}, byte {place}");
        }
    }
    assert!((0..64).filter(|index| whole["index"] != *index).all(|index| !verifies("/index", index.into())));
}

fn each_changed(bytes: &[u8]) -> impl Iterator<Item = (usize, Vec<u8>)> {
    (0..bytes.len()).map(|place| {
        let mut changed = bytes.to_vec();
        changed[place] ^= 1 << (place % 7);
        (place, changed)
    })
}

#[test]
fn after_rotations_a_bundle_verifies_with_any_key_that_the_log_has_had() {
    let mut story = Story::reviewed(START, "", json!({}));
    let (old, mut keys) = (story.bundle(), vec![story.key()]);
    for _ in 0..2 {
        story.rotate();
        keys.push(story.key());
    }
    story.restart("");
    assert_eq!((story.bundle().envelope, story.key()), (old.envelope.clone(), keys[2].clone()));
    assert!(keys.iter().all(|key| story.verifies(&story.bundle(), key)));
    assert_eq!(keys.iter().map(|key| story.verifies(&old, key)).collect::<Vec<_>>(), [true, false, false]);
    assert!(!story.verifies(&story.bundle(), &Story::at(START, "").key()));
    assert_eq!(column(&story.json(story.app.admin.keys())["items"], "state"), ["active", "retired", "retired"]);
    assert_eq!(story.badge(), "certified");
}

#[test]
fn a_retired_key_cannot_state_a_badge() {
    let story = Story::reviewed(START, "", json!({}));
    let (key, green) = (story.key(), story.bundle().status);
    story.rotate();
    story.revoke("owner").unwrap();
    assert!(!story.verifies(&Bundle { status: green, ..story.bundle() }, &key));
}

#[test]
fn what_a_compromised_key_signed_is_amber_until_it_is_renewed() {
    let story = Story::reviewed(START, "", json!({}));
    let stolen = story.key();
    story.skip(TimeDelta::hours(1));
    assert_eq!(story.expose(&stolen, Some(story.now().to_rfc3339())), [""; 0]);
    assert_ne!(story.key(), stolen);
    assert!(story.verifies(&story.bundle(), &story.key()) && !story.verifies(&story.bundle(), &stolen));

    assert_eq!(story.expose(&stolen, None), [ORDERS]);
    assert_eq!((story.open_reviews(), &story.badge()[..7]), (vec!["key_compromised".to_owned()], "at_risk"));
    assert!(!story.verifies(&story.bundle(), &story.key()));
    story.renew("owner").unwrap();
    assert!(story.verifies(&story.bundle(), &story.key()));
}
