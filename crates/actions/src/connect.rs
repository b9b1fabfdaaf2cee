//! Opens the state store, and brings it up to date.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions, install_default_drivers};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AnyPool, ConnectOptions, Executor, SqlSafeStr};
use tieline_core::config::{StateLocation, create_private_folder};
use url::Url;

/// In order. A released one is never edited.
const MIGRATIONS: [(&str, &str); 1] = [(
    "actions",
    include_str!("../../../migrations/state/0001_actions.sql"),
)];

/// Without this, SQLite leaves the bytes of a removed message in its free pages.
const SQLITE_SETTINGS: &str = "PRAGMA secure_delete = on";

pub(crate) async fn open(location: &StateLocation) -> sqlx::Result<AnyPool> {
    install_default_drivers();
    let pool = AnyPoolOptions::new()
        .max_connections(4)
        .acquire_timeout(Duration::from_secs(5));
    if let Some(url) = &location.postgres {
        return migrated(pool, url).await;
    }
    create_private_folder(&location.folder)?;
    // sqlx keeps two processes from migrating at once on Postgres, but not on SQLite.
    let lock = File::create(location.folder.join("state.lock"))?;
    let locking = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock));
    let _lock = locking.await.map_err(io::Error::from)??;

    let file = location.folder.join("state.db");
    if !file.exists() {
        File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&file)?;
    }
    let pool =
        pool.after_connect(|it, _| Box::pin(async { it.execute(SQLITE_SETTINGS).await.map(drop) }));
    migrated(pool, &sqlite_url(&file)?).await
}

fn sqlite_url(file: &Path) -> io::Result<Url> {
    let url =
        Url::from_file_path(file).map_err(|()| io::Error::other("state_dir is not absolute"))?;
    Url::parse(&format!("sqlite://{}", url.path())).map_err(io::Error::other)
}

async fn migrated(pool: AnyPoolOptions, url: &Url) -> sqlx::Result<AnyPool> {
    let options = AnyConnectOptions::from_url(url)?.disable_statement_logging();
    let pool = pool.connect_with(options).await?;
    let migrations = MIGRATIONS
        .into_iter()
        .zip(1..)
        .map(|((name, sql), version)| {
            Migration::new(
                version,
                name.into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            )
        });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    // The database may be shared with an application that uses sqlx too.
    migrator.dangerous_set_table_name("tieline_migrations");
    migrator.run(&pool).await?;
    Ok(pool)
}
