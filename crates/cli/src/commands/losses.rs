use anyhow::Result;
use lossmith::losses::Parameter;
use lossmith::losses::catalogue::{self, Entry};

use crate::input::LossSettings;
use crate::output::print;
use crate::text;

/// List the built-in losses, or print one as a formula to edit
#[derive(clap::Args)]
pub struct Losses {
    /// The loss to print
    name: Option<String>,
    #[command(flatten)]
    settings: LossSettings,
}

impl Losses {
    pub fn run(self) -> Result<()> {
        if let Some(name) = &self.name {
            return print(self.settings.loss(name)?.formula().trim_end());
        }
        let setting = |parameter: &Parameter| format!(" [{}={}]", parameter.name, parameter.value);
        let row = |entry: &Entry| {
            let settings: String = entry.loss().parameters().iter().map(setting).collect();
            vec![entry.name.into(), format!("{}{settings}", entry.description)]
        };
        print(text::table(&catalogue::entries().map(row).collect::<Vec<_>>()))
    }
}
