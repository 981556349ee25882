//! The inbox, and delivery by mail and webhook.

pub(crate) mod inbox;
pub(crate) mod mail;
pub(crate) mod outbox;
pub(crate) mod pagerduty;
pub(crate) mod webhook;

use crate::catalogs::Catalogs;
use crate::publishing::Publishing;
use crate::tables::Tables;

feature! {
    pub struct Notifications uses (tables: Tables, publishing: Publishing, catalogs: Catalogs) {
        workers: outbox::DeliveryWorkers,
    }
}
