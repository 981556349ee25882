//! Admin forms for sources, origins (datasets at which lineage may start) and deliveries.

use axum::response::Response;
use hallmark_governance::{Right, authorize};
use hallmark_service::{OriginChange, Result, SourceChange};

use crate::portal::address::link;
use crate::portal::form::{Field, Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::viewer::Viewer;

const SOURCES: &str = "/admin/sources";

pub async fn source(viewer: Viewer) -> Result<Form> {
    authorize(&viewer.actor, Right::Administer, "change the sources")?;
    let known =
        viewer.app.settings().source(viewer.input.get("name")).filter(|_| !viewer.input.is_on("is_new")).cloned();
    let is_new = known.is_none();
    let own_readers = known
        .iter()
        .flat_map(|source| &source.readers_of)
        .map(|(name, readers)| format!("{name}: {}", readers.join(", ")));
    let own_readers = own_readers.collect::<Vec<_>>().join("\n");
    let (name, url, readers, aliases, is_origin) = known
        .map(|source| (source.name, source.url, source.readers, source.aliases, source.is_origin))
        .unwrap_or_default();
    let fields = vec![
        Field::hidden("is_new", is_new),
        if is_new { Kind::Text } else { Kind::Fixed }
            .field("name", "Name")
            .value(name).required().help("The first part of its tables' names, such as `lake`."),
        Kind::Text.field("url", "Folder or URL").value(url).required().help(
            "A folder on the server's machine, such as `/data/lake`, whose `sales/orders.csv` becomes the table `sales.orders`. \
             Or a URL, such as `s3://bucket/lake` or `trino://host/catalog`. One that needs a password or a token is added \
             in `hallmark.toml`.",
        ),
        Kind::Text
            .field("readers", "Who may see its rows")
            .value(readers.unwrap_or_default().join(", "))
            .help("Groups and emails, with commas between. Everyone, if this is blank."),
        Kind::Area.field("readers_of", "Schemas and tables with other readers").value(own_readers)
    .help("One on each line, such as `hr: people` or `sales.margins: finance, cfo@example.com`. Only those listed see its rows."),
Kind::Text.field("aliases", "Its other names in lineage")
            .value(aliases.join(", "))
            .help("Such as `s3://bucket/lake`."),
        Kind::Check.field("origin", "Lineage may end here: each of its tables is an origin").on(is_origin),
    ];
    let intro = "A folder of files, or of Delta or Iceberg tables, which the server only reads. It must be beside \
        `.hallmark`, or within the `source_folders` that `hallmark.toml` lists.";
    Ok(Form::new(if is_new { "Add a source" } else { "Edit the source" }, intro, "Save", SOURCES.to_owned(), fields))
}

pub async fn save_source(viewer: Viewer) -> Result<Response> {
    let input = &viewer.input;
    let (name, url, readers, aliases) =
        (input.text("name"), input.text("url"), input.list("readers"), input.list("aliases"));
    let mut readers_of = std::collections::BTreeMap::new();
    for line in input.lines("readers_of") {
        let unfit = |what: &str| hallmark_service::Error::invalid("readers_of", format!("the line `{line}` {what}"));
        let (scope, listed) =
            line.split_once(':').ok_or_else(|| unfit("needs a colon between the name and its readers"))?;
        let listed = listed.split(',').map(str::trim).filter(|reader| !reader.is_empty()).map(str::to_owned).collect();
        if readers_of.insert(scope.trim().to_owned(), listed).is_some() {
            return Err(unfit("repeats a name"));
        }
    }
    let change = SourceChange {
        readers_of,
        name,
        is_new: input.is_on("is_new"),
        url,
        readers,
        aliases,
        is_origin: input.is_on("origin"),
    };
    viewer.app.admin.save_source(&viewer.actor, change).await?;
    let next = if input.is_on("is_new") {
        link("/explore", [("source", input.get("name").trim())])
    } else {
        SOURCES.to_owned()
    };
    Ok(Notice::done("The source is saved.").then(&next))
}

pub async fn removal(viewer: Viewer) -> Result<Form> {
    authorize(&viewer.actor, Right::Administer, "change the sources")?;
    let (name, intro) =
        (viewer.input.text("name"), "Its tables are no longer measured. Their files and their history stay.");
    let form = Form::new("Remove the source", intro, "Remove", SOURCES.to_owned(), vec![Field::hidden("name", &name)]);
    Ok(Form { subject: name, ..form }.destructive())
}

pub async fn remove_source(viewer: Viewer) -> Result<Response> {
    viewer.app.admin.remove_source(&viewer.actor, viewer.input.get("name")).await?;
    Ok(Notice::done("The source is removed.").then(SOURCES))
}

pub async fn origins(viewer: Viewer) -> Result<Form> {
    authorize(&viewer.actor, Right::Administer, "mark origins")?;
    let fields = vec![
        Kind::Code
            .field("names", "Names")
            .value(viewer.input.get("names"))
            .required()
            .help("One on each line: a table, a source, or the start of a URL such as `postgres://shop`."),
        Kind::Radios
            .field("origin", "They are")
            .options([("true", "Origins"), ("false", "No longer origins")])
            .value(viewer.input.given("origin").unwrap_or("true")),
    ];
    Ok(Form::new(
        "Mark origins",
        "A column is traced once every path above it ends at an origin.",
        "Save",
        SOURCES.to_owned(),
        fields,
    ))
}

pub async fn mark_origins(viewer: Viewer) -> Result<Response> {
    let names = viewer.input.lines("names");
    let body = OriginChange { names, offered: false, origin: Some(viewer.input.is_on("origin")) };
    viewer.app.lineage.mark_origins(&viewer.actor, body).await?;
    Ok(Notice::done("The origins are saved.").then(&viewer.back_or(SOURCES)))
}

pub async fn redeliver(viewer: Viewer) -> Result<Notice> {
    viewer.app.notifications.redeliver(&viewer.actor, viewer.input.get("id")).await?;
    Ok(Notice::done("It will be tried again now."))
}

pub async fn send_test(viewer: Viewer) -> Result<Notice> {
    let message = hallmark_service::TestMessage { to: viewer.input.text("to") };
    let sent = viewer.app.admin.doctor(&viewer.actor)?.send_test(message).await?;
    Ok(match sent.passed {
        true => Notice::done("The test message was accepted. See whether it arrives."),
        false => Notice { tone: "red", text: "The test message was not sent.".to_owned(), details: vec![sent.message] },
    })
}

pub async fn sync_catalog(viewer: Viewer) -> Result<Notice> {
    let synced = viewer.app.catalogs.sync_now(&viewer.actor, viewer.input.get("catalog"), false).await?;
    let written = synced.changes.iter().filter(|change| change.error.is_none()).count() as u64;
    let text = format!("The catalog was read, and got {}.", hallmark_text::words::counted(written, "update"));
    Ok(Notice::done(text).with_warnings(synced.summary.error.into_iter().collect()))
}
