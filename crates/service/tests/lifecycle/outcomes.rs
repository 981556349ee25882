//! Outcomes over time, and the warning signs.

use chrono::TimeDelta;
use hallmark_governance::WarningSign;
use hallmark_service::Period;
use serde_json::json;

use crate::story::*;

fn signs(story: &Story) -> Vec<WarningSign> {
    let summaries = story.wait(story.app.search.summaries()).unwrap();
    story.wait(story.app.insights.signs(&summaries)).unwrap().into_iter().map(|(sign, ..)| sign).collect()
}

#[test]
fn incidents_and_uses_fall_on_their_side_of_the_certification() {
    let story = Story::at(START, "");
    let incident = |found_after, mended_after| {
        story.skip(-MEASURING);
        story.mend();
        story.skip(TimeDelta::hours(found_after) - MEASURING);
        story.spoil();
        story.skip(TimeDelta::hours(mended_after) - MEASURING);
        story.mend();
    };
    incident(2, 4);
    incident(4, 14);
    story.gate("dashboard", json!({}));
    story.request("engineer", json!({})).unwrap();
    story.live(1);
    story.approve("owner").unwrap();
    story.live(9);
    incident(18, 6);
    (0..3).for_each(|_| _ = story.gate("dashboard", json!({})));
    for (name, useful, minutes, confidence) in
        [("analyst", false, 99, 1), ("analyst", true, 30, 5), ("consumer", false, 0, 2)]
    {
        let opinion = body(json!({"useful": useful, "minutes_saved": minutes, "confidence": confidence}));
        story.wait(story.app.insights.give_opinion(&who(name), ORDERS, opinion)).unwrap();
    }
    let report = story.wait(story.app.insights.outcomes(Period::Week)).unwrap();
    let (total, usage) = (&report.total, report.total.usage);
    assert_eq!((total.before.per_hundred_days(), total.after.per_hundred_days()), (Some(100.0), Some(10.0)));
    assert_eq!(
        [total.seconds_to_detect, total.seconds_to_mend, total.seconds_to_certify],
        [4, 6, 24].map(|hours| Some(hours * 3600))
    );
    let shares = [usage.certified_share(), usage.useful_share(), usage.mean_minutes_saved(), usage.mean_confidence()];
    assert_eq!(shares, [0.75, 0.5, 15.0, 3.5].map(Some));
    let by_week: Vec<_> = report.periods[9..]
        .iter()
        .map(|week| (week.from.to_string(), week.before.incidents, week.after.incidents))
        .collect();
    assert_eq!(by_week, [("2025-12-29".into(), 0, 0), ("2026-01-05".into(), 2, 0), ("2026-01-12".into(), 0, 1)]);
    assert_eq!(report.periods[9].before.per_hundred_days(), None);
}

#[test]
fn lateness_is_timed_from_when_the_sla_lapsed() {
    let story = Story::reviewed(START, "", json!({}));
    story.skip(TimeDelta::hours(27) - MEASURING * 2);
    story.measure();
    assert_eq!(story.wait(story.app.insights.outcomes(Period::Month)).unwrap().total.seconds_to_detect, Some(3600));
}

#[test]
fn each_sign_shows_while_its_cause_lasts() {
    let story = Story::reviewed(START, "", json!({}));
    assert_eq!(signs(&story), [WarningSign::Early]);
    story.live(15);
    assert_eq!(signs(&story), [WarningSign::Needless]);
    story.gate("dashboard", json!({}));
    assert_eq!(signs(&story), []);
    story.json(story.app.identity.leave(&who("admin"), &email("owner"), body(json!({})), false));
    assert_eq!(signs(&story), [WarningSign::Ownerless]);
    story.live(15);
    assert_eq!(signs(&story), [WarningSign::Ownerless, WarningSign::Neglected]);
}
