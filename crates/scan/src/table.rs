//! One snapshot of a table: its columns, its files, and the parts (row groups or text blocks) that they are read in.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow::array::StringViewArray;
use arrow::datatypes::{DataType as Arrow, SchemaRef};
use hallmark_measure::{At, Column, Covers, DataType, LastChange, ReadNotes, Snapshot, SourceError, TableRequest};
use hallmark_text::{names, words};
use sha2::{Digest, Sha256};

use crate::batch::{Batch, Raw, Texts};
use crate::data_file::{DataFile, Stamp};
use crate::formats::{self, Bounds, Part};
use crate::layout::{Layout, may_hold_rows};
use crate::survey::Survey;
use crate::{Format, Options, Place, Result, state, storage, unreadable};

pub(crate) struct Table {
    pub path: PathBuf,
    pub columns: Vec<Column>,
    /// The types of the columns that have one.
    pub stored: Option<SchemaRef>,
    pub files: Vec<DataFile>,
    pub version: Option<u64>,
    pub last_change: Option<LastChange>,
    pub snapshot: Option<Snapshot>,
    /// Its number and date formats. Detecting them takes an extra pass, so it is done only when they are in doubt.
    pub survey: OnceLock<Survey>,
    pub notes: Notes,
    pub blank_rows: AtomicU64,
    /// The folded names of the columns whose cells must not be stored.
    pub masked: HashSet<String>,
    /// The Parquet columns that the contract names. Each is decoded, whether or not a rule needs its values.
    pub named: Vec<String>,
    /// The folder that it was confined to.
    pub within: Option<PathBuf>,
    pub is_in_memory: bool,
    pub file_digests: OnceLock<Vec<Option<String>>>,
    /// Whether reading its text files has added a note that opening them did not.
    pub has_late_note: std::sync::atomic::AtomicBool,
    pub stop: Arc<AtomicBool>,
}

/// Notes for the report on choices made in reading a table, without duplicates.
#[derive(Default, Clone)]
pub(crate) struct Notes(Arc<Mutex<Vec<String>>>);

/// A part of the table, ready to be read by any thread.
pub(crate) struct Work<'a> {
    table: &'a Table,
    wanted: &'a [String],
    /// The position of its file.
    pub file: usize,
    part: Part<'a>,
}

/// Parts that one thread reads in turn.
pub(crate) type Share<'a> = Box<dyn Iterator<Item = Result<Work<'a>>> + Send + 'a>;

impl Table {
    pub fn open(place: &Place, wanted: &TableRequest, options: &Options) -> Result<Self> {
        let masked = wanted.masked.iter().map(|name| names::fold(name)).collect();
        let read = Self::read(place, wanted, options);
        let table = storage::check_bucket(&place.path).and(read)?;
        let in_contract: HashSet<_> = wanted.columns.iter().map(|name| names::fold(name)).collect();
        let stored = table.stored.iter().flat_map(|schema| schema.fields()).map(|field| field.name());
        let named = stored.filter(|name| in_contract.contains(&names::fold(name))).cloned().collect();
        Ok(Self { masked, named, within: options.within.clone(), stop: options.stop.clone(), ..table })
    }

    fn read(place: &Place, wanted: &TableRequest, options: &Options) -> Result<Self> {
        if let Some(frame) = &place.frame {
            return frame.open(&place.path);
        }
        if storage::exists(&place.path) {
            confine(&place.path, options.within.as_deref())?;
        }
        if let Some(format) = Format::with_log(&place.path) {
            return format.0.open_version(&place.path, place.at, options);
        }
        let layout = Layout::of(place)?;
        if place.at != At::Latest || place.format.is_some_and(|format| !format.0.is_plain()) {
            return Err(unreadable(
                &place.path,
                "it is not a Delta table or an Iceberg table, so it has no log and no versions",
            ));
        }
        let reading = wanted.reading.or(&place.reading);
        if let Some(unread) = layout.ignored.iter().find(|file| may_hold_rows(file)) {
            let cause = "it may hold rows of the table, in a format that is not read; convert it, or start its name with `_` to leave it out";
            return Err(unreadable(unread, cause));
        }
        layout.files.iter().try_for_each(|file| confine(file, options.within.as_deref()))?;
        let stamps: Vec<_> = layout.files.iter().map(|file| Stamp::of(file)).collect::<Result<_>>()?;
        let mut table = Self::empty(&place.path);
        let (contents, stored) = layout.format.0.open_files(
            &layout.files,
            &TableRequest { reading, ..wanted.clone() },
            options,
            &table.notes,
        )?;
        for ((path, stamp), contents) in layout.files.iter().zip(stamps).zip(contents) {
            let constant = |(key, value): (String, Option<String>)| {
                (key, Raw::Text(Texts::written(StringViewArray::from(vec![value]))))
            };
            let name = path.strip_prefix(&layout.root).unwrap_or(path).to_string_lossy().into();
            let constants = layout.partitions(path).into_iter().map(constant).collect();
            let (partition, absent) = (format!("{:?}", layout.partitions(path)), Default::default());
            table.files.push(DataFile { path: path.clone(), name, stamp, partition, constants, contents, absent });
        }
        table.stored = stored;
        table.gather_columns();
        if let Some(first) = layout.ignored.first() {
            let count = words::counted(layout.ignored.len() as u64, "file");
            table
                .notes
                .add(format!("left out {count} of no known format, such as {}", crate::layout::file_name(first)));
        }
        let newest = table.files.iter().map(|file| file.stamp.modified).max();
        table.last_change = newest.map(|newest| LastChange::FileModified(newest.into()));
        let saved =
            options.state.as_ref().map(|folder| folder.join(state::digest(&wanted.name)).with_extension("digests"));
        let digests = options.digests.then(|| state::per_file(&layout.files, saved, sha256)).transpose()?;
        table.snapshot = digests.map(|digests| table.snapshot_of(digests));
        Ok(table)
    }

    pub fn empty(path: &Path) -> Self {
        let (columns, stored, files, version, last_change, snapshot, survey, notes, blank_rows) = Default::default();
        Self {
            path: path.to_owned(),
            columns,
            stored,
            files,
            version,
            last_change,
            snapshot,
            survey,
            notes,
            blank_rows,
            masked: HashSet::new(),
            named: Vec::new(),
            within: None,
            is_in_memory: false,
            file_digests: OnceLock::new(),
            has_late_note: false.into(),
            stop: Arc::default(),
        }
    }

    /// The parts of the files that `is_read` selects, in order, each set to read the `wanted` columns.
    pub fn work_of<'a>(
        &'a self,
        is_read: impl Fn(usize) -> bool,
        wanted: &'a [String],
        workers: usize,
    ) -> impl Iterator<Item = Result<Work<'a>>> + Send + 'a {
        self.shares_of(is_read, wanted, workers).flatten()
    }

    /// The same parts. A small file is one share, so that the thread which takes it also opens it.
    pub fn shares_of<'a>(
        &'a self,
        is_read: impl Fn(usize) -> bool,
        wanted: &'a [String],
        workers: usize,
    ) -> impl Iterator<Item = Share<'a>> + Send + 'a {
        let files: Vec<_> = (0..self.files.len()).filter(|file| is_read(*file)).collect();
        let small = files.iter().map(|file| self.files[*file].stamp.bytes).sum::<u64>()
            / (16 * rayon::current_num_threads() as u64);
        let workers = if files.len() < 2 * workers { workers } else { 1 };
        let parts = move |file: usize| {
            let parts = self.files[file].contents.parts(wanted, workers);
            let parts = parts.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
            parts.map(move |part| Ok(Work { table: self, wanted, file, part: part? }))
        };
        files.into_iter().flat_map(move |file| -> Box<dyn Iterator<Item = Share<'a>> + Send + 'a> {
            match self.files[file].stamp.bytes < small {
                true => Box::new(std::iter::once(Box::new([file].into_iter().flat_map(parts)) as Share)),
                false => Box::new(parts(file).map(|work| Box::new(std::iter::once(work)) as Share)),
            }
        })
    }

    /// For each file, a digest that changes whenever its rows, or the way that they are read, do.
    pub fn file_digests(&self) -> &[Option<String>] {
        self.file_digests.get_or_init(|| crate::pass::file_digests(self))
    }

    /// Calls `each` with every batch, in order, on this thread.
    pub fn each_batch(&self, wanted: &[String], each: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<()> {
        let needed = vec![true; wanted.len()];
        self.work_of(|_| true, wanted, 1).try_for_each(|work| work?.read(&needed, each).map(drop))?;
        self.verify_unchanged()
    }

    /// The name of the file at a position, where the table has several.
    pub fn name_of(&self, file: usize) -> Option<Arc<str>> {
        (self.files.len() > 1).then(|| self.files[file].name.clone())
    }

    /// A description of the table's schema for cache keys, since the schema affects how each file is read.
    pub fn reading(&self) -> String {
        let mut fields: Vec<_> = self.stored.iter().flat_map(|schema| schema.fields()).map(AsRef::as_ref).collect();
        let mut text = String::new();
        while let Some(field) = fields.pop() {
            let metadata: BTreeMap<_, _> = field.metadata().iter().collect();
            let stored = formats::types::data_type(field.data_type());
            let exact = Some(field.data_type()).filter(|exact| !exact.is_nested());
            text += &format!("{:?} {stored:?} {exact:?} {metadata:?}\n", field.name());
            match field.data_type() {
                Arrow::Struct(members) => fields.extend(members.iter().map(AsRef::as_ref)),
                Arrow::List(inner) | Arrow::Map(inner, _) => fields.push(inner),
                _ => {}
            }
        }
        text
    }

    pub fn verify_unchanged(&self) -> Result<()> {
        match self
            .files
            .iter()
            .find(|file| !self.is_in_memory && !Stamp::of(&file.path).is_ok_and(|now| now.is_like(&file.stamp)))
        {
            Some(file) => Err(unreadable(&file.path, SourceError::CHANGED_WHILE_READ)),
            None => Ok(()),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.stamp.bytes).sum()
    }

    pub fn remarks(&self) -> ReadNotes {
        let mut notes = self.notes.all();
        notes.sort();
        ReadNotes { blank_rows: self.blank_rows.load(Ordering::Relaxed), notes }
    }

    pub fn physical_types(&self) -> HashMap<String, String> {
        let fields = self.stored.iter().flat_map(|schema| schema.fields());
        fields
            .filter_map(|field| Some((field.name().clone(), formats::types::physical_type(field.data_type())?)))
            .collect()
    }

    /// The columns that some of the files lack.
    pub fn partial_columns(&self) -> Vec<String> {
        let lacks = |file: &DataFile, name: &str| {
            file.contents.lacks(name) && !file.constants.iter().any(|(key, _)| names::fold(key) == names::fold(name))
        };
        let names = self.columns.iter().map(|column| column.name.clone());
        names.filter(|name| self.files.len() > 1 && self.files.iter().any(|file| lacks(file, name))).collect()
    }

    /// The columns of all the files, then the partition columns.
    pub fn gather_columns(&mut self) {
        let fields = self.stored.iter().flat_map(|schema| schema.fields());
        let mut columns: Vec<_> = fields.map(|field| formats::types::column(field)).collect();
        let untyped = |name: &String| Column { name: name.clone(), data_type: DataType::Untyped };
        let mut seen: HashSet<_> = columns.iter().map(|column| names::fold(&column.name)).collect();
        let in_files = self.files.iter().map(|file| file.contents.columns().to_vec());
        let partitions = self.files.iter().map(|file| file.constants.iter().map(|(key, _)| key.clone()).collect());
        for names in in_files.chain(partitions) {
            columns.extend(names.iter().filter(|name| !seen.contains(&names::fold(name))).map(untyped));
            seen.extend(names.iter().map(|name| names::fold(name)));
        }
        self.columns = columns;
    }

    /// For one file, its SHA-256. For a folder, the SHA-256 of the lines that `sha256sum` prints for its files.
    fn snapshot_of(&self, digests: Vec<String>) -> Snapshot {
        let lines = self.files.iter().zip(&digests).map(|(file, digest)| format!("{digest}  {}\n", file.name));
        let digest = match storage::is_file(&self.path) {
            true => digests.concat(),
            false => hex::encode(Sha256::digest(lines.collect::<String>())),
        };
        Snapshot { digest, covers: Covers::Contents }
    }
}

impl Work<'_> {
    /// The number of the file's bytes that this part covers.
    pub fn bytes(&self) -> u64 {
        self.part.bytes
    }

    /// The rows of its file that its statistics cover, counting from 1. Empty if it has none.
    pub fn rows(&self) -> &std::ops::Range<u64> {
        &self.part.rows
    }

    /// The statistics of the wanted column at a position.
    pub fn bounds(&self, column: usize) -> Option<Bounds> {
        (self.part.bounds)(column)
    }

    /// Calls `each` with the part's batches, in which only `needed` columns are valid. Returns the blank row count.
    pub fn read(self, needed: &[bool], each: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<u64> {
        let (table, file) = (self.table, &self.table.files[self.file]);
        let mut blank_rows = 0;
        formats::catch_panics(&file.path, || {
            (self.part.read)(needed, &mut |chunk| {
                if table.stop.load(Ordering::Relaxed) {
                    return Err(unreadable(&file.path, "the reading was interrupted"));
                }
                blank_rows += chunk.blank_rows;
                let fill = |(raw, name): (Option<Raw>, &String)| {
                    raw.map_or_else(|| file.constant(name, chunk.rows, &table.notes), Ok)
                };
                let columns = chunk.columns.into_iter().zip(self.wanted).map(fill).collect::<Result<_>>()?;
                let file = table.name_of(self.file);
                each(&Batch { rows: chunk.rows, columns, places: chunk.places, order: self.file, file })
            })
        })?;
        Ok(blank_rows)
    }
}

impl Notes {
    /// Keeps a table of many odd files from filling the report.
    const MOST: usize = 20;

    pub fn len(&self) -> usize {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn add(&self, note: String) {
        let mut notes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if notes.len() < Self::MOST && !notes.contains(&note) {
            notes.push(note);
        }
    }
}

/// Refuses a path that, with its links followed, is outside `root`.
pub(crate) fn confine(path: &Path, root: Option<&Path>) -> Result<()> {
    let real = |path: &Path| storage::real(path).map_err(|error| unreadable(path, error));
    match root {
        Some(root) if !real(path)?.starts_with(real(root)?) => Err(SourceError::Unreadable(format!(
            "{} leads outside {}, and is not read",
            path.display(),
            root.display()
        ))),
        _ => Ok(()),
    }
}

fn sha256(path: &Path) -> Result<String> {
    let (mut hasher, mut reader) =
        (Sha256::new(), std::io::BufReader::with_capacity(1 << 20, formats::open_file(path)?));
    loop {
        let block = std::io::BufRead::fill_buf(&mut reader).map_err(|error| unreadable(path, error))?;
        let length = block.len();
        if length == 0 {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(block);
        std::io::BufRead::consume(&mut reader, length);
    }
}
