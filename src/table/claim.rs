//! Starting a run in a folder, or joining the one that is there.

use std::time::Duration;

use super::folder::{Folder, Listing, MANIFEST, PICTURE_FAULTS, REJECTS, REPORT, STAGING, SUCCESS, stored_manifest};
use super::inventory::{INVENTORY, RETIRED, committed_parts, is_updated};
use super::state::{FEED, STAGED, STATE, State};
use super::{Ledger, Log, Manifest, Shard, locks};
use crate::error::{Error, Result};
use crate::storage::Location;

pub(crate) struct Claim {
    pub folder: Folder,
    /// The shard's units that are still to do, in order.
    pub pending: Vec<usize>,
    /// Those that are done.
    pub ledger: Ledger,
}

impl Claim {
    pub fn new(root: Location, manifest: Manifest, shard: Shard, overwrite: bool) -> Result<Self> {
        if root.file()?.is_some() {
            return Err(Error::file(root, "it is a file, and the output is a folder"));
        }
        let mut folder = Folder { root, manifest };
        // Taken before the folder is listed, since an update adds files until it lets go.
        let _no_update = if overwrite { locks::hold(&folder, Duration::from_secs(3))? } else { None };
        // Listed before the manifest is read: whoever wrote a listed part had written the manifest before it.
        let listing = folder.list()?;
        folder.take_over(&listing, overwrite)?;
        folder.remove_other_runs(&listing)?;

        let mut ledger = Ledger::default();
        if is_updated(&folder, &listing)? {
            committed_parts(&folder, State::of(&folder)?.as_ref())?;
            return Ok(Self { folder, pending: Vec::new(), ledger });
        }
        let units = shard.of(folder.manifest.units);
        let stale = if overwrite { units.clone().collect() } else { ledger.read(&folder, &listing, units.clone())? };
        let pending: Vec<usize> = units.filter(|&unit| !ledger.has(unit)).collect();
        if !pending.is_empty() {
            folder.remove_listed(&listing, [SUCCESS, STATE, INVENTORY])?;
        }
        folder.remove_listed(&listing, stale.into_iter().flat_map(|unit| folder.paths_of_unit(unit)))?;
        if shard.count > 1 {
            folder.mark_shards(shard.count)?;
        }
        Ok(Self { folder, pending, ledger })
    }
}

impl Folder {
    /// Leaves the folder with this run's manifest, or takes on that of the same run.
    fn take_over(&mut self, listing: &Listing, overwrite: bool) -> Result<()> {
        let is_torn =
            overwrite && listing.has(MANIFEST) && self.read_if_sound::<serde_json::Value>(MANIFEST)?.is_none();
        let mut stored = if is_torn { None } else { stored_manifest(&self.root)? };
        self.refuse_other_data(listing, stored.is_some() || is_torn)?;
        if is_torn {
            // Nothing tells whose the parts are, so this run takes an id that none of them has.
            self.manifest.run_id =
                crate::digest(format!("{:?}", listing.paths().collect::<Vec<_>>()).as_bytes())[..8].into();
            return self.start_again(listing);
        }
        if stored.is_none() && !self.create_json(MANIFEST, &self.manifest)? {
            stored = stored_manifest(&self.root)?;
        }
        let Some(stored) = stored else { return Ok(()) };
        let differences = stored.differences(&self.manifest);
        let stored = Self { root: self.root.clone(), manifest: stored };
        if differences.is_empty() && !(overwrite && is_updated(&stored, listing)?) {
            *self = stored;
            return Ok(());
        }
        if !overwrite {
            let changed = differences.join(" and ");
            let advice = "pass --overwrite to replace that run, or choose another folder";
            return Err(Error::file(&self.root, format!("it holds a run with a different {changed}; {advice}")));
        }
        // An updated table's parts are not what its run wrote, so the same command makes another run.
        if stored.manifest.run_id == self.manifest.run_id {
            self.manifest.run_id = crate::digest(stored.manifest.run_id.as_bytes())[..8].to_owned();
        }
        self.start_again(listing)
    }

    fn refuse_other_data(&self, listing: &Listing, has_run: bool) -> Result<()> {
        let is_foreign = |path: &&str| match has_run {
            false => !path.starts_with(STAGING) && ![Log::FILE, locks::WRITER].contains(path),
            true => Self::is_foreign_to_scenes(path),
        };
        let Some(path) = listing.paths().find(is_foreign) else { return Ok(()) };
        let fault = format!("it holds other data, such as {path}, and is left alone; choose a new or empty folder");
        Err(Error::file(&self.root, fault))
    }

    /// The corrections stay.
    fn start_again(&self, listing: &Listing) -> Result<()> {
        let feed = format!("{FEED}/epoch-");
        let is_of_updates = |path: &&str| [&feed, STAGED, RETIRED].iter().any(|start| path.starts_with(start));
        self.remove_listed(listing, [SUCCESS, REPORT, REJECTS, PICTURE_FAULTS])?;
        self.remove_listed(listing, listing.paths().filter(is_of_updates))?;
        self.write_json(MANIFEST, &self.manifest)?;
        self.remove_listed(listing, [STATE, INVENTORY])
    }
}
