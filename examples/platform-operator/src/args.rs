//! The operator's own flags. Each is also a value of the chart.

#[derive(clap::Args)]
pub struct Args {
    /// The most connections to open to each PostgreSQL server.
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    pub pool_size: u16,
}
