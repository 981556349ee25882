//! Tokens, disabled accounts, and the limits on attempts and requests.

use chrono::TimeDelta;
use hallmark_service::{Error, TokenView};
use serde_json::json;

use crate::story::*;

const PASSWORD: &str = "a long enough password";

impl Story {
    fn token(&self, name: &str, days: u16) -> String {
        self.wait(self.app.identity.create_token(&who(name), "A notebook", days)).unwrap()
    }

    fn admits(&self, token: &str) -> bool {
        self.wait(self.app.identity.actor_of_token(token)).is_ok()
    }

    fn set_password(&self, name: &str) {
        let link = self.wait(self.app.identity.password_link(&who(name))).unwrap();
        self.wait(self.app.identity.join(link.rsplit('/').next().unwrap(), &email(name), PASSWORD)).unwrap();
    }
}

#[test]
fn a_token_ends_when_it_expires_or_is_revoked_and_by_nobody_else() {
    let story = Story::at(START, "");
    let (short, long) = (story.token("analyst", 1), story.token("analyst", 2));
    story.skip(TimeDelta::days(1) - TimeDelta::seconds(1));
    assert!(story.admits(&short));
    story.skip(TimeDelta::seconds(2));
    assert!(!story.admits(&short) && story.admits(&long));
    let revoke = |name| story.wait(story.app.identity.revoke_token(&who(name), &TokenView::id_of(&long))).is_ok();
    assert!(!revoke("owner") && story.admits(&long));
    assert!(revoke("analyst") && !story.admits(&long));
}

#[test]
fn a_disabled_account_is_shut_out_every_way_until_it_is_enabled() {
    let story = Story::at(START, "");
    story.set_password("analyst");
    let sign_in = || story.wait(story.app.identity.sign_in(&email("analyst"), PASSWORD));
    let (token, session) = (story.token("analyst", 1), sign_in().unwrap());
    let ways =
        || [story.admits(&token), story.wait(story.app.identity.actor_of_session(&session)).is_ok(), sign_in().is_ok()];
    let disable = |name, disabled: bool| {
        story.wait(story.app.identity.change_account(
            &who(name),
            &email("analyst"),
            body(json!({"disabled": disabled})),
        ))
    };
    assert_eq!(refusal(disable("owner", true)), "forbidden");
    assert_eq!(ways(), [true; 3]);
    disable("admin", true).unwrap();
    assert_eq!(ways(), [false; 3]);
    disable("admin", false).unwrap();
    assert!(story.admits(&token) && sign_in().is_ok());
    assert_eq!(story.wait(story.app.log.audit()).unwrap().faults, []);
}

#[test]
fn one_wrong_password_too_many_shuts_out_the_right_one_for_ten_minutes() {
    let story = Story::at(START, "[limits]\nsign_in_attempts = 3");
    story.set_password("analyst");
    let sign_in = |password| story.wait(story.app.identity.sign_in(&email("analyst"), password));
    let guess = |times| assert!((0..times).all(|_| matches!(sign_in("a guess"), Err(Error::Unauthenticated(_)))));
    guess(2);
    sign_in(PASSWORD).unwrap();
    guess(3);
    assert!(matches!(sign_in(PASSWORD), Err(Error::TooManyAttempts)));
    story.skip(TimeDelta::minutes(10));
    sign_in(PASSWORD).unwrap();
}

#[test]
fn one_request_too_many_is_refused_for_that_account_and_that_minute() {
    let story = Story::at(START, "[limits]\nrequests_per_minute = 3");
    let asks = |account| story.app.count_request(account).is_ok();
    assert_eq!([(); 4].map(|()| asks(Some("a"))), [true, true, true, false]);
    assert!(asks(Some("b")) && asks(None));
    story.skip(TimeDelta::minutes(1));
    assert!(asks(Some("a")));
}
