//! Forms to rename a table, and to remove a name that was entered by mistake.

use axum::response::Response;
use hallmark_governance::{Command, Right, decide};
use hallmark_service::{Error, Rename, Result};

use crate::portal::form::{Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::parts::{capitalised, table_path};
use crate::portal::viewer::Viewer;

pub async fn form(viewer: Viewer) -> Result<Form> {
    let table = viewer.table_to_administer(|facts| Right::Own(facts), "rename it").await?;
    let twins = viewer.app.renames.twins(&table.view.fqn).await?.tables;
    let fields = vec![
        Kind::Text
            .field("to", "New name")
            .value(viewer.input.get("to"))
            .suggests(twins)
            .required()
            .help("As `source.schema.table`. Rename the table in its source first."),
        Kind::Area.field("reason", "Reason"),
    ];
    let intro = "The new name gets this table's contract, people, policy, history and followers, and this name points to it. \
        A certified table is amber until it is renewed.";
    Ok(Form::on(&table, "Rename or move the table", intro, "Carry it over", fields))
}

pub async fn rename(viewer: Viewer) -> Result<Response> {
    let body = Rename { to: viewer.input.text("to"), reason: viewer.input.filled("reason") };
    let view = viewer.app.renames.rename(&viewer.actor, &viewer.name, body).await?;
    let warnings: String = view.warnings.iter().map(|warning| format!(" {}.", capitalised(warning))).collect();
    Ok(Notice::done(format!("It is now {}.{warnings}", view.fqn)).then(&table_path(&view.fqn)))
}

pub async fn removal(viewer: Viewer) -> Result<Form> {
    let table = viewer.table().await?;
    decide(&table.facts, Command::Remove, &viewer.actor, table.moment).map_err(Error::from)?;
    let intro = "For a name that was entered by mistake. It leaves every list, and Change History keeps its entries.";
    Ok(Form::on(&table, "Remove the table", intro, "Remove it", Vec::new()).destructive())
}

pub async fn remove(viewer: Viewer) -> Result<Response> {
    let view = viewer.app.datasets.remove_dataset(&viewer.actor, &viewer.name).await?;
    Ok(Notice::done(format!("{} is removed.", view.fqn)).then("/explore"))
}
