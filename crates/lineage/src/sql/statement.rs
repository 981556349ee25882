//! Derives the column lineage of one table from the statements of a SQL script.

use sqlparser::ast::{
    Assignment, AssignmentTarget, Expr, Insert, Merge, MergeAction, MergeInsertKind, MergeUpdateKind, OnConflictAction,
    OnInsert, SetExpr, Statement, TableFactor, TableObject, Update, UpdateTableFromKind,
};

use super::query::Deriver;
use super::scope::{Relation, Scope, last, parts, word};
use super::{Derived, Sources, Table, union, union_of};

/// The name of a table, the columns that are written to it, and whether they replace it whole.
type Write = (Vec<String>, Relation, bool);

pub(super) fn derive(script: &[Statement], tables: &[Table], target: usize, takes_query: bool) -> Option<Derived> {
    let (deriver, mut derived) = (Deriver { tables, ..Deriver::default() }, None::<Derived>);
    for statement in script {
        let Some((name, written, is_whole)) = deriver.statement(statement)? else { continue };
        if deriver.position(&name) != Some(target) {
            let mut defined = deriver.defined.borrow_mut();
            match defined.iter_mut().rfind(|(known, _)| *known == name) {
                Some((_, made)) if !is_whole => made.add(written),
                _ => defined.extend(is_whole.then_some((name, written))),
            }
            continue;
        }
        if matches!(statement, Statement::CreateTable(create) if create.query.is_none()) {
            continue;
        }

        let (is_first, new) = (derived.is_none(), Derived::of(written));
        let all = derived.get_or_insert(Derived { is_exhaustive: true, only_changes: true, ..Derived::default() });
        all.only_changes &= only_changes(statement);
        // A statement whose columns are not all known may write any of the others.
        let is_known = |name: &String| new.is_exhaustive || new.columns.iter().any(|(known, _)| known == name);
        all.columns.iter_mut().filter(|(name, _)| !is_known(name)).for_each(|(_, sources)| *sources = None);
        for (name, sources) in new.columns {
            match all.columns.iter_mut().find(|(other, _)| *other == name) {
                Some((_, known)) => *known = union(known.take(), sources),
                None => all.columns.push((name, sources.filter(|_| all.is_exhaustive))),
            }
        }
        (all.is_exhaustive, all.is_schema) =
            (all.is_exhaustive && new.is_exhaustive, new.is_schema && is_whole && is_first);
    }
    if let (Some(Statement::Query(query)), None, true) = (script.last(), &derived, takes_query) {
        derived = Some(Derived::of(deriver.query(query, None)));
    }
    derived.filter(|_| !deriver.has_hidden_write.get())
}

fn only_changes(statement: &Statement) -> bool {
    match statement {
        Statement::Update(_) | Statement::Delete(_) => true,
        Statement::Merge(merge) => !merge.clauses.iter().any(|clause| matches!(clause.action, MergeAction::Insert(_))),
        Statement::Query(query) => {
            matches!(&*query.body, SetExpr::Update(inner) | SetExpr::Merge(inner) if only_changes(inner))
        }
        _ => false,
    }
}

impl Relation {
    /// Adds what a statement writes to a table that the script made.
    fn add(&mut self, written: Self) {
        if written.columns.is_empty() && written.open.is_empty() {
            return;
        }
        if !written.open.is_empty() || !self.open.is_empty() {
            *self = Self::unknown();
            return;
        }
        self.rows = union(self.rows.take(), written.rows);
        for (name, sources) in written.columns {
            self.columns
                .iter_mut()
                .filter(|(other, _)| *other == name)
                .for_each(|(_, known)| *known = union(known.take(), sources.clone()));
        }
    }
}

impl Derived {
    fn of(relation: Relation) -> Self {
        let is_known = relation.open.is_empty() && relation.columns.iter().all(|(name, _)| !name.is_empty());
        Self { columns: relation.columns, is_exhaustive: is_known, is_schema: is_known, only_changes: false }
    }
}

impl Deriver<'_> {
    /// `None` if it might write anything, and `Some(None)` if it writes no values.
    fn statement(&self, statement: &Statement) -> Option<Option<Write>> {
        use Statement::*;
        Some(match statement {
            CreateTable(create)
                if create.query.is_none()
                    && !create.if_not_exists
                    && !create.external
                    && !create.columns.is_empty() =>
            {
                let columns = create.columns.iter().map(|column| (word(&column.name), union_of([]))).collect();
                Some((parts(&create.name), Relation { columns, rows: union_of([]), ..Relation::default() }, true))
            }
            CreateTable(create) => create.query.as_ref().map(|query| {
                (
                    parts(&create.name),
                    self.query(query, None).renamed(create.columns.iter().map(|column| word(&column.name)).collect()),
                    true,
                )
            }),
            CreateView(view) => Some((
                parts(&view.name),
                self.query(&view.query, None).renamed(view.columns.iter().map(|column| word(&column.name)).collect()),
                true,
            )),
            Insert(insert) => Some(self.insert(insert)?),
            Update(update) => Some(self.update(update)?),
            Merge(merge) => Some(self.merge(merge)?),
            Query(query) => match &*query.body {
                SetExpr::Insert(inner) | SetExpr::Update(inner) | SetExpr::Merge(inner) => {
                    self.with(query, None, || self.statement(inner))??
                }
                _ => {
                    // One of its CTEs may write.
                    self.query(query, None);
                    None
                }
            },
            Delete(delete) => {
                let (sqlparser::ast::FromTable::WithFromKeyword(from)
                | sqlparser::ast::FromTable::WithoutKeyword(from)) = &delete.from;
                Some((name_of(&from.first()?.relation)?, Relation::default(), false))
            }
            Drop { .. }
            | Truncate(_)
            | StartTransaction { .. }
            | Commit { .. }
            | Set(_)
            | Use(_)
            | Analyze(_)
            | Comment { .. }
            | CreateIndex(_)
            | CreateSchema { .. }
            | Grant(_) => None,
            _ => return None,
        })
    }

    fn insert(&self, insert: &Insert) -> Option<Write> {
        let TableObject::TableName(name) = &insert.table else { return None };
        let (name, rows, none) = (parts(name), self.query(insert.source.as_ref()?, None), Scope::default());
        let fixed = |partition: &Expr| match partition {
            Expr::BinaryOp { left, right, .. } if let Expr::Identifier(column) = &**left => {
                Some((word(column), self.sources(right, &none)))
            }
            _ => None,
        };
        let fixed: Vec<_> = insert.partitioned.iter().flatten().filter_map(fixed).collect();
        let listed = insert.columns.iter().map(last).chain(insert.after_columns.iter().map(word)).collect();
        let mut written = self.placed(&name, listed, rows, &fixed);
        let assignments = match &insert.on {
            Some(OnInsert::OnConflict(conflict)) if let OnConflictAction::DoUpdate(update) = &conflict.action => {
                &update.assignments[..]
            }
            Some(OnInsert::DuplicateKeyUpdate(_)) => return None,
            _ => &[],
        };
        let target = self
            .position(&name)
            .map_or_else(Relation::unknown, |position| Relation::of_table(position, &self.tables[position]));
        let scope = Scope {
            relations: vec![(vec!["excluded".to_owned()], written.clone()), (name.clone(), target)],
            ..Scope::default()
        };
        written.columns.extend(self.assigned(assignments, &scope));
        Some((name, written, false))
    }

    fn update(&self, update: &Update) -> Option<Write> {
        let mut scope = Scope::default();
        let others = update
            .from
            .iter()
            .flat_map(|(UpdateTableFromKind::BeforeSet(from) | UpdateTableFromKind::AfterSet(from))| from);
        // In T-SQL, what follows UPDATE may be the alias of a table in its FROM.
        let (name, others) = (name_of(&update.table.relation)?, others.collect::<Vec<_>>());
        let mut factors = others
            .iter()
            .flat_map(|from| [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation)));
        let aliased = factors.find(
            |factor| matches!(factor, TableFactor::Table { alias: Some(alias), .. } if name == [word(&alias.name)]),
        );
        aliased
            .is_none()
            .then_some(&update.table)
            .into_iter()
            .chain(others.iter().copied())
            .for_each(|from| self.enter(from, &mut scope));
        Some((
            aliased.map_or(Some(name), name_of)?,
            Relation { columns: self.assigned(&update.assignments, &scope), ..Relation::default() },
            false,
        ))
    }

    fn merge(&self, merge: &Merge) -> Option<Write> {
        let (name, mut source, mut written) = (name_of(&merge.table)?, Scope::default(), Relation::default());
        self.enter_one(&merge.source, &mut source);
        let mut both = Scope { relations: source.relations.clone(), ..Scope::default() };
        self.enter_one(&merge.table, &mut both);
        for clause in &merge.clauses {
            let part = match &clause.action {
                MergeAction::Update(update) if let MergeUpdateKind::Set(set) = &update.kind => {
                    Relation { columns: self.assigned(set, &both), ..Relation::default() }
                }
                MergeAction::Insert(insert) if let MergeInsertKind::Values(values) = &insert.kind => {
                    let cells =
                        values.rows.first()?.content.iter().map(|cell| (String::new(), self.sources(cell, &source)));
                    self.placed(
                        &name,
                        insert.columns.iter().map(last).collect(),
                        Relation { columns: cells.collect(), ..Relation::default() },
                        &[],
                    )
                }
                MergeAction::Insert(insert) if insert.kind == MergeInsertKind::Row => {
                    self.placed(&name, Vec::new(), source.all(), &[])
                }
                MergeAction::Update(_) | MergeAction::Insert(_) => source.all(),
                MergeAction::Delete { .. } | MergeAction::DoNothing { .. } => continue,
            };
            if !part.open.is_empty() {
                return Some((name, Relation::unknown(), false));
            }
            written.columns.extend(part.columns);
        }
        Some((name, written, false))
    }

    fn assigned(&self, assignments: &[Assignment], scope: &Scope) -> Vec<(String, Sources)> {
        let columns = |set: &Assignment| match &set.target {
            AssignmentTarget::ColumnName(name) => vec![(last(name), self.sources(&set.value, scope))],
            AssignmentTarget::Tuple(names) => {
                names.iter().map(|name| (last(name), self.sources(&set.value, scope))).collect()
            }
        };
        assignments.iter().flat_map(columns).collect()
    }

    /// Assigns the columns of `rows` to the `listed` columns or, with none listed, to the table's by position.
    fn placed(
        &self,
        table: &[String],
        mut listed: Vec<String>,
        rows: Relation,
        fixed: &[(String, Sources)],
    ) -> Relation {
        if listed.is_empty() {
            listed = self.table(table).columns.into_iter().map(|(name, _)| name).collect();
            listed.retain(|name| fixed.iter().all(|(partition, _)| partition != name));
        }
        if !rows.open.is_empty() || rows.columns.len() != listed.len() {
            return Relation::unknown();
        }
        let mut placed = rows.renamed(listed);
        placed.columns.extend_from_slice(fixed);
        placed
    }
}

fn name_of(factor: &TableFactor) -> Option<Vec<String>> {
    if let TableFactor::Table { name, .. } = factor { Some(parts(name)) } else { None }
}
