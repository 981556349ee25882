//! Builds every feature of a server, in dependency order.

use std::path::Path;
use std::sync::Arc;

use hallmark_warehouse::Warehouse;

use crate::admin::Admin;
use crate::assistant::AssistantService;
use crate::catalogs::Catalogs;
use crate::certification::Certifications;
use crate::contracts::Contracts;
use crate::datasets::Datasets;
use crate::exports::Exports;
use crate::gate::Gate;
use crate::identity::Accounts;
use crate::insights::Insights;
use crate::lineage::LineageService;
use crate::log::Log;
use crate::notifications::Notifications;
use crate::publishing::Publishing;
use crate::queries::Queries;
use crate::reviews::Reviews;
use crate::runs::Runs;
use crate::runtime::Runtime;
use crate::scheduler::Scheduler;
use crate::search::Search;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;
use crate::{Clock, Config, Result};

/// One server. Clones share its state. It dereferences to its [`Runtime`].
#[derive(Clone)]
pub struct App {
    runtime: Arc<Runtime>,
    pub log: Arc<Log>,
    pub sources: Arc<Sources>,
    pub search: Arc<Search>,
    pub writes: Arc<Writes>,
    pub identity: Arc<Accounts>,
    pub datasets: Arc<Datasets>,
    pub lineage: Arc<LineageService>,
    pub runs: Arc<Runs>,
    pub certification: Arc<Certifications>,
    pub insights: Arc<Insights>,
    pub gate: Arc<Gate>,
    pub queries: Arc<Queries>,
    pub contracts: Arc<Contracts>,
    pub surveys: Arc<crate::surveys::Surveys>,
    pub bulk: Arc<crate::bulk::Bulk>,
    pub renames: Arc<crate::renames::Renames>,
    pub reviews: Arc<Reviews>,
    pub exports: Arc<Exports>,
    pub publishing: Arc<Publishing>,
    pub catalogs: Arc<Catalogs>,
    pub notifications: Arc<Notifications>,
    pub assistant: Arc<AssistantService>,
    pub admin: Arc<Admin>,
    pub scheduler: Arc<Scheduler>,
}

impl App {
    /// Opens the server's folder and creates any missing files. Each feature uses only those built before it.
    pub async fn open(folder: &Path, config: Config, warehouse: Arc<dyn Warehouse>, clock: Clock) -> Result<Self> {
        let runtime = Arc::new(Runtime::open(folder, config, warehouse, clock).await?);
        let log = Log::new(&runtime);
        let tables = Tables::new(&runtime);
        let sources = Sources::new(&runtime, &log, &tables);
        let search = Search::new(&runtime, &tables, &sources);
        let writes = Writes::new(&runtime, &log, &tables, &sources, &search);
        let identity = Accounts::new(&runtime, &writes);
        let datasets = Datasets::new(&runtime, &tables, &sources, &search, &writes);
        let lineage = LineageService::new(&runtime, &tables, &sources, &search, &writes);
        let runs = Runs::new(&runtime, &log, &tables, &sources, &writes, &datasets);
        let certification = Certifications::new(&runtime, &log, &tables, &sources, &writes, &datasets);
        let insights = Insights::new(&runtime, &tables, &sources);
        let gate = Gate::new(&runtime, &log, &tables, &sources, &writes, &datasets, &runs, &insights);
        let queries =
            Queries::new(&runtime, &tables, &sources, &search, &writes, &datasets, &certification, &insights, &gate);
        let contracts =
            Contracts::new(&runtime, &tables, &sources, &writes, &datasets, &runs, &certification, &queries);
        let surveys =
            crate::surveys::Surveys::new(&runtime, &tables, &sources, &search, &writes, &datasets, &contracts);
        let bulk = crate::bulk::Bulk::new(
            &runtime,
            &log,
            &tables,
            &search,
            &writes,
            &datasets,
            &runs,
            &certification,
            &contracts,
            &surveys,
        );
        let renames = crate::renames::Renames::new(&runtime, &tables, &sources, &writes, &datasets, &lineage, &runs);
        let reviews = Reviews::new(&runtime, &search, &datasets, &runs, &certification, &queries, &contracts);
        let exports = Exports::new(&runtime, &log, &tables, &sources, &writes, &datasets, &lineage, &queries);
        let publishing = Publishing::new(&runtime, &tables, &sources, &identity, &certification);
        let catalogs = Catalogs::new(&runtime, &tables, &sources, &search, &writes, &identity, &datasets, &surveys);
        let notifications = Notifications::new(&runtime, &tables, &publishing, &catalogs);
        let assistant = AssistantService::new(&runtime, &tables, &sources, &search, &lineage, &queries);
        let admin = Admin::new(&runtime, &log, &tables, &sources, &search, &writes, &identity);
        let watcher = crate::watch::Watcher::new(&runtime, &tables, &sources, &writes, &runs);
        let scheduler = Scheduler::new(
            &runtime,
            &log,
            &tables,
            &watcher,
            &search,
            &writes,
            &datasets,
            &lineage,
            &runs,
            &insights,
            &publishing,
            &catalogs,
            &admin,
        );
        Ok(Self {
            runtime,
            log,
            sources,
            search,
            writes,
            identity,
            datasets,
            lineage,
            runs,
            certification,
            insights,
            gate,
            queries,
            contracts,
            surveys,
            bulk,
            renames,
            reviews,
            exports,
            publishing,
            catalogs,
            notifications,
            assistant,
            admin,
            scheduler,
        })
    }
}

impl std::ops::Deref for App {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}
