//! Reads one sheet of an Excel or OpenDocument workbook.

use std::collections::HashMap;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use chrono::NaiveTime;
use hallmark_measure::{Limits, SourceError, TableRequest};
use hallmark_text::names::{self, Match};
use hallmark_text::words;

use super::header::{self, Row, SAMPLE_ROWS};
use super::{Chunk, Contents, Part, Parts, open_file, positions};
use crate::batch::{Class, Places, TextsBuilder};
use crate::layout::with_head;
use crate::table::Notes;
use crate::{Result, unreadable};

const BATCH_ROWS: usize = 8192;
/// The placeholder for a formula that was saved without its result, as libraries that write workbooks do.
const UNCOMPUTED: &str = "#UNCOMPUTED";

type Workbook = calamine::Sheets<BufReader<crate::storage::Opened>>;

pub(super) struct Sheet {
    names: Vec<String>,
    /// The position in a row of each named column.
    cells: Vec<usize>,
    header_number: u64,
    rows: Vec<SparseRow>,
    /// For each named column that has a formula with no result, the error of reading it.
    uncomputed: Vec<Option<SourceError>>,
}

/// A row's number and its filled cells. A sheet may have a few cells very far apart.
struct SparseRow {
    number: u64,
    cells: Vec<(usize, Box<str>, Class)>,
}

impl Sheet {
    pub fn open(path: &Path, wanted: &TableRequest, limits: &Limits, notes: &Notes) -> Result<Self> {
        let mut workbook = open_workbook(path, limits)?;
        let name = choose(&mut workbook, path, wanted, limits)?;
        if workbook.sheet_names().len() > 1 {
            notes.add(format!("read the sheet `{name}`; the setting `sheet` names another"));
        }
        let mut rows = read_rows(&mut workbook, &name, usize::MAX, limits).map_err(|error| damaged(path, error))?;
        let sample = sample(&rows, wanted);
        let Some(found) = header::find(&sample, wanted) else {
            return Err(unreadable(path, format!("the sheet `{name}` has no header where one is expected")));
        };
        let header = &sample[found.position];
        if found.position > 0 {
            notes
                .add(format!("the header is taken to be row {}; the setting `headerRow` names another", header.number));
        }
        rows.retain(|row| row.number > header.number);
        let (names, cells) = header::columns(header);
        let mut first_rows = HashMap::new();
        for row in &rows {
            for (position, ..) in
                row.cells.iter().filter(|(_, text, class)| *class == Class::Broken && &**text == UNCOMPUTED)
            {
                first_rows.entry(*position).or_insert(row.number);
            }
        }
        let uncomputed = |(name, position): (&String, &usize)| {
            let cause = format!(
                "the formula in row {} of `{name}` was never computed; open the workbook in a spreadsheet, and save it",
                first_rows.get(position)?
            );
            Some(unreadable(path, cause))
        };
        let uncomputed = names.iter().zip(&cells).map(uncomputed).collect();
        Ok(Self { names, cells, header_number: header.number, rows, uncomputed })
    }

    fn chunk(&self, start: usize, wanted: &[Option<usize>]) -> Chunk {
        let rows = &self.rows[start..self.rows.len().min(start + BATCH_ROWS)];
        let column = |index: &Option<usize>| {
            let (position, mut builder) = (self.cells[(*index)?], TextsBuilder::default());
            for row in rows {
                let found = row.cells.binary_search_by_key(&position, |(position, ..)| *position).ok();
                builder.push(found.map(|found| (&*row.cells[found].1, row.cells[found].2)));
            }
            Some(builder.finish())
        };
        let before = start.checked_sub(1).map_or(self.header_number, |previous| self.rows[previous].number);
        let blank_rows = rows.last().map_or(0, |last| (last.number - before).saturating_sub(rows.len() as u64));
        let places = Places::Rows(rows.iter().map(|row| row.number).collect());
        Chunk { rows: rows.len(), columns: wanted.iter().map(column).collect(), places, blank_rows }
    }
}

impl Contents for Sheet {
    fn columns(&self) -> &[String] {
        &self.names
    }

    fn parts<'a>(&'a self, wanted: &'a [String], _: usize) -> Result<Parts<'a>> {
        let wanted = positions(wanted, &self.names);
        if let Some(error) = wanted.iter().find_map(|column| self.uncomputed[(*column)?].clone()) {
            return Err(error);
        }
        Ok(Box::new((0..self.rows.len()).step_by(BATCH_ROWS).map(move |start| {
            let wanted = wanted.clone();
            Ok(Part::plain(0, move |sink| sink(self.chunk(start, &wanted))))
        })))
    }
}

/// The file's contents say which format it is, since programs export all of them under the extension `.xls`.
fn open_workbook(path: &Path, limits: &Limits) -> Result<Workbook> {
    let (head, input) = (with_head(path)?.0, BufReader::new(open_file(path)?));
    if head.starts_with(b"\xD0\xCF\x11\xE0") {
        if crate::data_file::Stamp::of(path)?.bytes > Limits::bytes(limits.workbook_mib) as u64 {
            return Err(unreadable(path, format!("it is over {} MiB (the limit `workbook_mib`)", limits.workbook_mib)));
        }
        let workbook = calamine::Xls::new(input).map(Workbook::Xls);
        return workbook
            .map_err(|_| unreadable(path, "it has a password, or is truncated or corrupt; save it as a plain .xlsx"));
    }
    if !head.starts_with(b"PK") {
        return Err(damaged(path, "it may be text or HTML; give it the right extension, or save it as .xlsx"));
    }
    refuse_bomb(path, limits)?;
    let archive = zip::ZipArchive::new(BufReader::new(open_file(path)?)).map_err(|error| damaged(path, error))?;
    match archive.index_for_name("content.xml") {
        Some(_) => calamine::Ods::new(input).map(Workbook::Ods).map_err(|error| damaged(path, error)),
        None => Xlsx::new(input).map(Workbook::Xlsx).map_err(|error| damaged(path, error)),
    }
}

/// The sheet that the contract names, or that is named after the table, or the only one that could hold it.
fn choose(workbook: &mut Workbook, path: &Path, wanted: &TableRequest, limits: &Limits) -> Result<String> {
    let all = workbook.sheet_names();
    let name = wanted.reading.sheet.as_ref().unwrap_or(&wanted.name);
    if let Match::One(position) = names::find(name, all.iter().map(String::as_str)) {
        return Ok(all[position].clone());
    }
    if wanted.reading.sheet.is_some() {
        return Err(unreadable(
            path,
            format!("it has no sheet `{name}`: {}", names::hint(name, all.iter().map(String::as_str))),
        ));
    }
    let shown = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let mut ranked = Vec::new();
    for name in shown.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let rows =
            sample(&read_rows(workbook, &name, SAMPLE_ROWS, limits).map_err(|error| damaged(path, error))?, wanted);
        let is_table =
            |header: &header::Header| rows[header.position].cells.len() > 1 && rows.len() > header.position + 1;
        ranked.extend(header::find(&rows, wanted).map(|header| ((header.matches, is_table(&header)), name)));
    }
    let best = ranked.iter().map(|(rank, _)| *rank).max();
    let mut rivals: Vec<_> = ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, name)| name).collect();
    match rivals.len() {
        0 => Err(unreadable(path, "it is empty: no sheet has a header")),
        1 => Ok(rivals.remove(0)),
        _ => Err(unreadable(
            path,
            format!("the table could be any of the sheets {}; the setting `sheet` names one", words::quoted(&rivals)),
        )),
    }
}

fn read_rows(workbook: &mut Workbook, sheet: &str, most: usize, limits: &Limits) -> Result<Vec<SparseRow>, String> {
    let (mut rows, mut held) = (Vec::<SparseRow>::new(), 0);
    for cell in filled_cells(workbook, sheet)? {
        let ((row, column), text, class) = cell?;
        if rows.len() > most {
            break;
        }
        // Many cells can share one long string, so a sheet can be far larger than its XML.
        held += text.len();
        if held > Limits::bytes(limits.workbook_mib) {
            return Err(format!("its cells hold over {} MiB (the limit `workbook_mib`)", limits.workbook_mib));
        }
        let (number, position) = (u64::from(row) + 1, column as usize);
        match rows.last_mut() {
            _ if position >= 16_384 => return Err("a cell lies beyond the last column".to_owned()),
            Some(row) if (row.number, row.cells.last().map(|(last, ..)| *last)) >= (number, Some(position)) => {
                return Err("its cells are out of order".to_owned());
            }
            Some(row) if row.number == number => row.cells.push((position, text.into(), class)),
            _ => rows.push(SparseRow { number, cells: vec![(position, text.into(), class)] }),
        }
    }
    rows.retain(|row| row.cells.iter().any(|(_, text, _)| !text.trim().is_empty()));
    Ok(rows)
}

/// A cell's row and column, counting from 0, its text and its class.
type Cell = ((u32, u32), String, Class);

fn filled_cells<'a>(
    workbook: &'a mut Workbook,
    sheet: &str,
) -> Result<Box<dyn Iterator<Item = Result<Cell, String>> + 'a>, String> {
    let uncomputed = || (UNCOMPUTED.to_owned(), Class::Broken);
    if let Workbook::Xlsx(workbook) = workbook {
        let mut reader = workbook.worksheet_cells_reader(sheet).map_err(|error| error.to_string())?;
        let cells = std::iter::from_fn(move || {
            let cell = reader.next_cell_with_formula_metadata().transpose()?.map_err(|error| error.to_string());
            Some(cell.map(|cell| {
                let is_uncomputed = cell.formula.is_some() && cell.value == DataRef::Empty;
                cell_text(&cell.value).or(is_uncomputed.then(uncomputed)).map(|(text, class)| (cell.pos, text, class))
            }))
        });
        return Ok(Box::new(cells.filter_map(Result::transpose)));
    }
    let values = workbook.worksheet_range(sheet).map_err(|error| error.to_string())?;
    let (top, left) = values.start().unwrap_or_default();
    let mut cells = std::collections::BTreeMap::new();
    // An empty result cannot be told from a missing one in Excel's old format, so formulas count only in OpenDocument.
    if let Workbook::Ods(workbook) = workbook {
        let formulas = workbook.worksheet_formula(sheet).map_err(|error| error.to_string())?;
        let (first_row, first_column) = formulas.start().unwrap_or_default();
        let places =
            formulas.used_cells().map(|(row, column, _)| (first_row + row as u32, first_column + column as u32));
        let is_empty =
            |place: &(u32, u32)| values.get_value(*place).is_none_or(|value| *value == calamine::Data::Empty);
        cells.extend(places.filter(is_empty).map(|place| (place, uncomputed())));
    }
    let filled = |(row, column, value): (usize, usize, &calamine::Data)| {
        Some(((top + row as u32, left + column as u32), cell_text(&borrowed(value))?))
    };
    cells.extend(values.used_cells().filter_map(filled));
    Ok(Box::new(cells.into_iter().map(|(place, (text, class))| Ok((place, text, class)))))
}

fn borrowed(value: &calamine::Data) -> DataRef<'_> {
    use calamine::{Data, DataType};
    match value {
        Data::Empty => DataRef::Empty,
        Data::String(text) => DataRef::SharedString(text),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::Bool(flag) => DataRef::Bool(*flag),
        Data::DateTime(moment) => DataRef::DateTime(*moment),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        // OpenDocument writes a time of day as a duration.
        Data::DurationIso(text) => DataRef::DurationIso(value.as_time().map_or(text.clone(), |time| time.to_string())),
    }
}

/// The first rows, all as wide as the widest.
fn sample(rows: &[SparseRow], wanted: &TableRequest) -> Vec<Row> {
    let rows = rows.iter().filter(|row| row.number >= wanted.reading.header_row.unwrap_or(0)).take(SAMPLE_ROWS);
    let width = rows.clone().filter_map(|row| row.cells.last()).map(|(position, ..)| position + 1).max().unwrap_or(0);
    let dense = |row: &SparseRow| {
        let mut cells = vec![String::new(); width];
        row.cells.iter().for_each(|(position, text, _)| cells[*position] = text.to_string());
        Row { number: row.number, cells }
    };
    rows.map(dense).collect()
}

fn cell_text(value: &DataRef) -> Option<(String, Class)> {
    let (text, class) = match value {
        DataRef::Empty => return None,
        DataRef::String(text) => (text.clone(), Class::Written),
        DataRef::SharedString(text) => ((*text).to_owned(), Class::Written),
        DataRef::Error(error) => (error.to_string(), Class::Broken),
        DataRef::Int(number) => (number.to_string(), Class::Native),
        DataRef::Float(number) => (as_displayed(*number).to_string(), Class::Native),
        DataRef::Bool(flag) => (flag.to_string(), Class::Native),
        DataRef::DateTime(moment) => (format_datetime(moment), Class::Native),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => (text.clone(), Class::Native),
    };
    (!text.is_empty()).then_some((text, class))
}

/// Excel shows and compares 15 digits, so the result of `=0.1+0.2` is 0.3 to its user.
fn as_displayed(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) }
}

fn format_datetime(moment: &ExcelDateTime) -> String {
    match moment.as_datetime() {
        Some(at) if (0.0..1.0).contains(&moment.as_f64()) => at.time().to_string(),
        Some(at) if !moment.is_duration() && at.time() == NaiveTime::MIN => at.date().to_string(),
        Some(at) if !moment.is_duration() => at.to_string(),
        _ => moment.as_f64().to_string(),
    }
}

/// Unzips everything once and keeps nothing, since the sizes that an archive declares may be false.
fn refuse_bomb(path: &Path, limits: &Limits) -> Result<()> {
    let file = open_file(path)?;
    let packed = crate::data_file::Stamp::of(path)?.bytes;
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|error| damaged(path, error))?;
    let mut unpacked = 0;
    for position in 0..archive.len() {
        let mut entry = archive.by_index(position).map_err(|error| damaged(path, error))?;
        while let read @ 1.. =
            io::copy(&mut entry.by_ref().take(1 << 20), &mut io::sink()).map_err(|error| damaged(path, error))?
        {
            unpacked += read;
            if unpacked > Limits::bytes(limits.workbook_mib) as u64 {
                return Err(unreadable(
                    path,
                    format!("it unzips to over {} MiB (the limit `workbook_mib`)", limits.workbook_mib),
                ));
            }
            if limits.is_bomb(packed, unpacked) {
                return Err(unreadable(
                    path,
                    format!("it unzips to over {} times its size (the limit `unzip_ratio`)", limits.unzip_ratio),
                ));
            }
        }
    }
    Ok(())
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> SourceError {
    unreadable(path, format!("it is truncated, corrupt or not a workbook: {cause}"))
}

pub(super) struct ExcelFormat;

impl super::TableFormat for ExcelFormat {
    fn names(&self) -> &'static [&'static str] {
        &["xlsx", "xlsm", "xls", "ods", "excel"]
    }

    fn tested_against(&self) -> &'static str {
        "openpyxl, xlwt and odfpy"
    }

    fn has_sheets(&self) -> bool {
        true
    }

    fn open_files(
        &self,
        files: &[PathBuf],
        wanted: &TableRequest,
        options: &crate::Options,
        notes: &Notes,
    ) -> Result<super::Opened> {
        super::open_untyped(files, true, |path| Sheet::open(path, wanted, &options.limits, notes))
    }
}
