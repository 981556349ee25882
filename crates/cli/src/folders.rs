//! Reads the text files under a folder, such as contracts or SQL.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use hallmark_lineage::derived::TextFile;
use hallmark_text::encoding;

/// Each file that has one of the extensions, by its path within `root`, or `root` itself if that is a file.
/// Hidden files and linked folders are left out.
pub fn read(root: &Path, extensions: &[&str]) -> Result<Vec<TextFile>> {
    if root.is_file() {
        return Ok(vec![TextFile { path: name_of(root), text: text(root)? }]);
    }
    let (mut waiting, mut files) = (vec![root.to_owned()], Vec::new());
    while let Some(folder) = waiting.pop() {
        for entry in folder.read_dir().with_context(|| format!("{} cannot be read", folder.display()))? {
            let path = entry?.path();
            let is_wanted = extensions
                .iter()
                .any(|wanted| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted)));
            match () {
                () if name_of(&path).starts_with('.') => {}
                () if path.is_dir() => waiting.extend((!path.is_symlink()).then_some(path)),
                () if is_wanted => {
                    let within = path
                        .strip_prefix(root)?
                        .iter()
                        .map(|part| part.to_string_lossy())
                        .collect::<Vec<_>>()
                        .join("/");
                    files.push(TextFile { path: within, text: text(&path)? });
                }
                () => {}
            }
        }
    }
    ensure!(!files.is_empty(), "{} holds no .{} file", root.display(), extensions.join(" or ."));
    files.sort_by(|left, right| left.path.cmp(&right.path));
    Ok(files)
}

pub fn text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("{} cannot be read", path.display()))?;
    encoding::decode_lines(&bytes).map_err(|cause| anyhow!("{} cannot be read: {cause}", path.display()))
}

/// The last part of a path, also of `.`.
pub fn name_of(path: &Path) -> String {
    let whole = path.file_name().is_none().then(|| path.canonicalize().ok()).flatten();
    whole.as_deref().unwrap_or(path).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Where a table's contract goes in a folder of contracts. No name can lead out of that folder.
pub fn contract_path(schema: Option<&str>, table: &str) -> std::path::PathBuf {
    let safe = |name: &str| {
        let escape = |(position, c): (usize, char)| match c.is_control()
            || "/\\:*?\"<>|%".contains(c)
            || (c == '.' && position == 0)
        {
            true => format!("%{:02X}", u32::from(c)),
            false => c.to_string(),
        };
        name.chars().enumerate().map(escape).collect::<String>()
    };
    schema.map(safe).into_iter().chain([safe(table) + ".odcs.yaml"]).collect()
}
