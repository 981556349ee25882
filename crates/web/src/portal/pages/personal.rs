//! The pages for the viewer's inbox, tasks and tokens.

use askama::Template;
use hallmark_governance::{Fqn, Task};
use hallmark_service::{NoticeView, Page, Paging, TokenView};
use hallmark_text::words;

use crate::portal::PageResult;
use crate::portal::parts::remedies::{proposal_path, review_path};
use crate::portal::parts::{Markup, empty, icon, lists, prose, sentence, table_link, table_path};
use crate::portal::viewer::Viewer;

const NOTICES: u64 = 15;
const MAX_ITEMS: usize = 4;

#[derive(Template)]
#[template(path = "pages/inbox.html")]
struct Inbox<'a> {
    viewer: &'a Viewer,
    filters: Markup,
    page: Page<NoticeView>,
    max_items: usize,
}

#[derive(Template)]
#[template(path = "pages/tasks.html")]
struct Tasks {
    list: Markup,
    pager: Markup,
}

#[derive(Template)]
#[template(path = "parts/tasks.html")]
struct TaskList<'a> {
    viewer: &'a Viewer,
    tasks: &'a [Task],
}

#[derive(Template)]
#[template(path = "pages/tokens.html")]
struct Tokens<'a> {
    viewer: &'a Viewer,
    tokens: Vec<TokenView>,
}

/// `?notice=ID` shows a single notice with all its items.
pub(super) async fn inbox(viewer: Viewer) -> PageResult {
    let address = &viewer.address;
    let (paging, max_items) = match address.get("notice").parse::<u64>() {
        Ok(id) => (Paging { cursor: Some(id.saturating_add(1).to_string()), limit: Some(1) }, usize::MAX),
        Err(_) => (Paging { limit: Some(NOTICES), ..lists::paging(address) }, MAX_ITEMS),
    };
    let page = viewer.app.notifications.inbox(&viewer.actor, address.get("show") == "unread", &paging).await?;
    let filters = lists::filters(address, "show", "Which notices", [("", "All", None), ("unread", "Unread", None)]);
    viewer.page("Inbox", &Inbox { viewer: &viewer, filters, page, max_items })
}

pub(super) async fn tasks(viewer: Viewer) -> PageResult {
    let (tasks, pager) =
        lists::page_of(&viewer.address, viewer.app.datasets.tasks(&viewer.actor).await?.items, lists::ROWS);
    viewer.page("My tasks", &Tasks { list: task_list(&viewer, &tasks), pager })
}

pub(super) async fn tokens(viewer: Viewer) -> PageResult {
    viewer.page("My tokens", &Tokens { viewer: &viewer, tokens: viewer.app.identity.tokens(&viewer.actor).await? })
}

pub(super) fn task_list(viewer: &Viewer, tasks: &[Task]) -> Markup {
    Markup::of(TaskList { viewer, tasks })
}

impl TaskList<'_> {
    /// A task's label and link.
    fn step(task: &Task) -> (&'static str, String) {
        let page = table_path(&task.table_fqn);
        match task.kind {
            "review" => ("Decide on a request", review_path(&task.table_fqn)),
            "recertification" => ("Recertify", review_path(&task.table_fqn)),
            "proposal" => ("Decide on a change", proposal_path(&task.table_fqn)),
            "incident" => {
                ("Look into an incident", format!("/incidents/{}", task.text.split(':').next().unwrap_or_default()))
            }
            "feedback" => ("Answer feedback", format!("{page}#feedback")),
            _ => ("Meet the checklist", format!("{page}#checklist")),
        }
    }

    /// Drops a checklist task's remedies, which name CLI commands. The table's page shows them as links. Ids go too.
    fn text(task: &Task) -> String {
        let text = match task.kind {
            "checklist" => task.text.split(';').next().unwrap_or_default(),
            "incident" => task.text.split_once(": ").map_or(&*task.text, |(_, text)| text),
            _ => &task.text,
        };
        let id = text
            .split(' ')
            .find(|word| word.starts_with("cert_") && ["review", "recertification"].contains(&task.kind));
        id.map_or(text.to_owned(), |id| text.replacen(id, "it", 1))
    }
}
