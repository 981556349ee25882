//! The inbox, and delivery by mail and webhook.

pub(crate) mod inbox;
pub(crate) mod mail;
pub(crate) mod outbox;
pub(crate) mod webhook;

use crate::publishing::Publishing;

feature! {
    pub struct Notifications uses (publishing: Publishing) {
        workers: outbox::DeliveryWorkers,
    }
}
