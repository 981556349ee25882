//! Random changes of data, rules and people between a reviewer's look and their decision. No certificate may cover
//! something that those whom it names were not shown.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use hallmark_governance::Subject;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::model::seeded;
use crate::story::*;

const SETTINGS: &str =
    "[policies.three]\nparts = ['quality']\nstreak_days = 1\nquestions = {seen = 'What did you see?'}";
const REVIEWERS: [&str; 3] = ["steward", "owner", "everything"];
const EXTRA_COLUMNS: [&str; 3] = ["a", "b", "c"];

#[derive(Debug, Clone)]
enum Step {
    /// Loads the table with these further columns, and measures it.
    Load(Vec<&'static str>),
    /// Saves a contract that asks for more than this many rows.
    Rules(&'static str, u8),
    Name(&'static str, &'static str),
    Policy(&'static str),
    Request,
    OpenReview,
    Look(&'static str),
    /// Approves or renews on their last look, naming its `revision` and, if true, its `evidence`.
    Approve(&'static str, bool),
    Reject(&'static str),
    /// Accepts the proposal of their last look.
    Accept(&'static str),
}

/// What a reviewer was told when they last looked.
#[derive(Debug, Clone)]
struct Shown {
    revision: Value,
    evidence: Value,
    columns: BTreeSet<String>,
    rules: Value,
    snapshot: Value,
    proposal: Value,
}

struct Model {
    story: Story,
    looks: BTreeMap<&'static str, Shown>,
    /// What each person had been shown when they last recommended it.
    recommendations: BTreeMap<String, Shown>,
    /// The answers that have been given since the last certificate.
    answers: BTreeSet<String>,
    /// The columns of the last certificate.
    certified: BTreeSet<String>,
    /// The kinds of decision that the search has come to.
    reached: BTreeSet<&'static str>,
}

/// Most decisions come straight after a look, and the others after anything.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    let reviewer = || prop::sample::select(REVIEWERS.to_vec());
    let change = || {
        prop_oneof![
            5 => prop::sample::subsequence(EXTRA_COLUMNS.to_vec(), 0..=3).prop_map(Step::Load),
            3 => (prop::sample::select(vec!["engineer", "engineer", "owner"]), 0..3u8).prop_map(|(name, rows)| Step::Rules(name, rows)),
            1 => (prop::sample::select(vec!["owner", "steward"]), reviewer()).prop_map(|(role, name)| Step::Name(role, name)),
            1 => prop::sample::select(vec!["review", "three"]).prop_map(Step::Policy),
            1 => Just(Step::OpenReview),
        ]
    };
    let decision = (reviewer(), prop::collection::vec(change(), 0..2), 0..8u8).prop_map(|(name, between, kind)| {
        let name = if kind == 1 || kind == 2 { "owner" } else { name };
        let (asking, decision) = match kind {
            0 => (Step::Request, Step::Reject(name)),
            1 | 2 => (Step::Rules("engineer", kind + 2), Step::Accept(name)),
            _ => (Step::Request, Step::Approve(name, kind % 2 == 0)),
        };
        [vec![asking, Step::Look(name)], between, vec![decision]].concat()
    });
    prop::collection::vec(prop_oneof![3 => decision, 1 => change().prop_map(|step| vec![step])], 1..30)
        .prop_map(|parts| parts.concat())
}

fn names(schema: &Value) -> BTreeSet<String> {
    column(schema, "name").into_iter().collect()
}

impl Model {
    fn new(policy: &str) -> Self {
        let story = Story::at(START, &format!("default_policy = '{policy}'\n{SETTINGS}"));
        story.live(1);
        let (looks, recommendations, answers, certified, reached) = Default::default();
        Self { story, looks, recommendations, answers, certified, reached }
    }

    /// A request shows its columns. A review shows how they differ from those of the last certificate.
    fn look(&self) -> Option<Shown> {
        let (story, dataset) = (&self.story, self.story.dataset());
        let view =
            serde_json::to_value(story.wait(story.app.certification.certification(&story.cert_id())).ok()?).unwrap();
        let mut columns =
            if view["status"] == "certified" { self.certified.clone() } else { names(&view["dossier"]["schema"]) };
        let causes = column(&view["review"], "detail").concat();
        for name in EXTRA_COLUMNS.into_iter().filter(|_| view["status"] == "certified") {
            columns.extend(causes.contains(&format!("`{name}` was added")).then(|| name.to_owned()));
            columns.retain(|known| known != name || !causes.contains(&format!("`{name}` was removed")));
        }
        Some(Shown {
            revision: view["revision"].clone(),
            evidence: view["evidence"].clone(),
            columns,
            rules: dataset["contract"]["rules"].clone(),
            snapshot: dataset["latest_run"]["snapshot"].clone(),
            proposal: dataset["proposal"].clone(),
        })
    }

    fn play(&mut self, step: Step) {
        let story = &self.story;
        match step {
            Step::Load(columns) => {
                story.skip(TimeDelta::minutes(1));
                story.widen(&columns);
                story.measure();
            }
            Step::Rules(name, rows) => {
                story
                    .put_contract(name, &with_rules(&format!("{{metric: rowCount, mustBeGreaterThan: {rows}}}")))
                    .unwrap();
                story.measure();
            }
            Step::Name(role, name) => _ = story.set("admin", json!({role: email(name)})),
            Step::Policy(name) => _ = story.set("admin", json!({"policy": name})),
            Step::Request => _ = story.request("engineer", json!({})),
            Step::OpenReview => {
                _ = story.wait(story.app.certification.open_review(
                    &who("steward"),
                    &story.cert_id(),
                    body(json!({"reason": "A look"})),
                ))
            }
            Step::Look(name) => self.looks.extend(self.look().map(|shown| (name, shown))),
            Step::Reject(name) => _ = story.decide(name, json!({"action": "reject"})),
            Step::Approve(name, names_evidence) => self.approve(name, names_evidence),
            Step::Accept(name) => self.accept(name),
        }
    }

    fn approve(&mut self, name: &'static str, names_evidence: bool) {
        let Some(shown) = self.looks.get(name).cloned() else { return };
        let (story, issued) = (&self.story, self.story.logged("certificate_issued").len());
        let answer = format!("{name} at entry {}", story.log().len());
        let answers = if names_evidence && story.dataset()["badge"]["policy"] == "three" {
            json!({"seen": answer})
        } else {
            json!({})
        };
        let terms = json!({"revision": shown.revision, "evidence": names_evidence.then_some(&shown.evidence), "answers": answers});
        let is_renewal = story.dataset()["status"] == "certified";
        let decided = match is_renewal {
            true => story.wait(story.app.certification.renew(&who(name), &story.cert_id(), body(terms))),
            false => story.decide(name, terms),
        };
        if decided.is_err() {
            self.reached.extend((refusal(decided) == "stale_revision").then_some("refused as stale"));
            return;
        }
        self.answers.insert(answer);
        if story.logged("certificate_issued").len() == issued {
            self.recommendations.insert(email(name), shown);
            return;
        }
        let signed = story.dataset()["latest_run"]["snapshot"].clone();
        assert!(
            signed == shown.snapshot || (is_renewal && !names_evidence),
            "{name} signed data that they had not seen"
        );
        self.reached.insert(match is_renewal {
            true if shown.columns != self.certified => "renewed with other columns",
            true => "renewed",
            false => "approved",
        });
        self.must_cover_only(&shown.columns, &shown.rules);
    }

    fn accept(&mut self, name: &'static str) {
        let Some(shown) = self.looks.get(name).cloned().filter(|shown| shown.proposal.is_object()) else { return };
        let (story, issued) = (&self.story, self.story.logged("certificate_issued").len());
        let _ = story.wait(story.app.contracts.accept(
            &who(name),
            ORDERS,
            Subject::Contract,
            body(json!({"digest": shown.proposal["digest"]})),
        ));
        if story.logged("certificate_issued").len() > issued {
            self.reached.insert("accepted");
            // A proposal shows its rules, and no change to the columns.
            self.must_cover_only(&self.certified.clone(), &shown.proposal["rules"]);
        }
    }

    fn must_cover_only(&mut self, columns: &BTreeSet<String>, rules: &Value) {
        let certificate = self.story.certificate();
        let covered = (&names(&certificate["schema"]), &certificate["contract"]["rules"]);
        assert_eq!(covered, (columns, rules), "its signer was shown something else");
        if let Some(recommender) = certificate["recommended"]["by"].as_str() {
            let shown = &self.recommendations[recommender];
            assert_eq!(covered, (&shown.columns, &shown.rules), "its recommender was shown something else");
            self.reached.insert("recommended");
        }
        let answer = certificate["answers"]["seen"].as_str();
        assert!(answer.is_none_or(|answer| self.answers.contains(answer)), "it signs the old answer {answer:?}");
        assert_eq!(names(&self.story.dataset()["certification"]["dossier"]["schema"]), *columns);
        (self.certified, self.answers) = (columns.clone(), BTreeSet::new());
    }
}

#[test]
fn no_certificate_covers_something_that_its_reviewers_were_not_shown() {
    let reached = RefCell::new(BTreeSet::new());
    let outcome = TestRunner::new(seeded(16)).run(
        &(prop::sample::select(vec!["review", "three"]), any::<bool>(), steps()),
        |(policy, starts_certified, steps)| {
            let mut model = Model::new(policy);
            let certifying = ["steward", "owner"]
                .into_iter()
                .flat_map(|name| [Step::Request, Step::Look(name), Step::Approve(name, true)]);
            certifying.take(6 * usize::from(starts_certified)).chain(steps).for_each(|step| model.play(step));
            assert_eq!(model.story.wait(model.story.app.log.audit()).unwrap().faults, []);
            reached.borrow_mut().extend(model.reached);
            Ok(())
        },
    );
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    for kind in ["approved", "recommended", "renewed", "renewed with other columns", "accepted", "refused as stale"] {
        assert!(reached.borrow().contains(kind), "the search never came to `{kind}`");
    }
}
