//! The three durable stores.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectStore, ObjectStoreExt};
use stepwright_testkit::servers::{MotoServer, PostgresServer};

pub(crate) enum Backend {
    Sqlite,
    Postgres(PostgresServer),
    S3(MotoServer),
}

impl Backend {
    pub(crate) fn postgres() -> Backend {
        Backend::Postgres(PostgresServer::start())
    }

    pub(crate) fn s3() -> Backend {
        Backend::S3(MotoServer::start())
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Backend::Sqlite => "sqlite",
            Backend::Postgres(_) => "postgres",
            Backend::S3(_) => "s3",
        }
    }

    pub(crate) fn location(&self) -> String {
        match self {
            Backend::Sqlite => ".stepwright".into(),
            Backend::Postgres(server) => format!("{}?lease=1s", server.url()),
            Backend::S3(server) => format!("{}?lease=1s", server.url()),
        }
    }

    pub(crate) fn environment(&self) -> Vec<(&'static str, String)> {
        match self {
            Backend::S3(server) => server.environment(),
            _ => Vec::new(),
        }
    }

    /// Every byte that a server holds, read without Stepwright. SQLite's are files in the project.
    pub(crate) fn dump(&self) -> Vec<u8> {
        match self {
            Backend::Sqlite => Vec::new(),
            Backend::Postgres(server) => {
                let mut dump = Command::new("pg_dump");
                dump.args(["--data-only", "--restrict-key=fixed"]).envs(server.environment());
                let dump = dump.output().expect("pg_dump is on PATH");
                assert!(dump.status.success(), "{dump:?}");
                dump.stdout
            }
            Backend::S3(server) => block_on(async {
                let (bucket, mut bytes) = (bucket(server), Vec::new());
                for object in bucket.list(None).try_collect::<Vec<_>>().await.unwrap() {
                    bytes.extend(object.location.as_ref().as_bytes());
                    bytes.extend(bucket.get(&object.location).await.unwrap().bytes().await.unwrap());
                }
                bytes
            }),
        }
    }

    /// Fills the empty store of the project in `folder` from the copy in `fixture`, without Stepwright.
    pub(crate) fn load(&self, fixture: &Path, folder: &Path) {
        match self {
            Backend::Sqlite => copy_files(&fixture.join("store"), &folder.join(".stepwright")),
            Backend::Postgres(server) => {
                server.sql(&fs::read_to_string(fixture.join("store.sql")).unwrap());
            }
            Backend::S3(server) => block_on(async {
                for file in files_under(&fixture.join("store")) {
                    let key = file.file_name().unwrap().to_str().unwrap().replace('+', "/");
                    bucket(server).put(&key.into(), fs::read(&file).unwrap().into()).await.unwrap();
                }
            }),
        }
    }

    /// Spoils what is stored for the project in `folder`.
    pub(crate) fn damage(&self, folder: &Path) {
        match self {
            Backend::Sqlite => fs::write(database(folder), "not a database, but perhaps all that is left").unwrap(),
            Backend::Postgres(server) => {
                server.sql("UPDATE stepwright_rows SET bytes = substring(bytes for 20) WHERE name LIKE 's/e/%'");
            }
            Backend::S3(server) => block_on(async {
                let bucket = bucket(server);
                let objects: Vec<_> = bucket.list(None).try_collect().await.unwrap();
                for object in objects.iter().filter(|object| object.location.as_ref().contains("/segments/")) {
                    bucket.put(&object.location, "damaged".into()).await.unwrap();
                }
            }),
        }
    }

    /// What holds the resources of the project in `folder`, without what holds its lock.
    pub(crate) fn rows(&self, folder: &Path) -> Vec<u8> {
        match self {
            Backend::Sqlite => fs::read(database(folder)).unwrap(),
            Backend::Postgres(server) => server.sql("SELECT * FROM stepwright_rows ORDER BY name").into(),
            Backend::S3(server) => {
                let objects: Vec<_> = block_on(bucket(server).list(None).try_collect()).unwrap();
                let segments = objects.iter().filter(|object| object.location.as_ref().contains("/segments/"));
                segments.flat_map(|object| format!("{} {:?}\n", object.location, object.e_tag).into_bytes()).collect()
            }
        }
    }
}

fn bucket(server: &MotoServer) -> AmazonS3 {
    let bucket = AmazonS3Builder::new().with_url(server.url()).with_allow_http(true);
    let bucket = bucket.with_endpoint(format!("http://127.0.0.1:{}", server.port()));
    bucket.with_access_key_id("test").with_secret_access_key("test").build().unwrap()
}

/// The SQLite database of the only stack in `folder`.
pub(crate) fn database(folder: &Path) -> PathBuf {
    let mut files = files_under(&folder.join(".stepwright")).into_iter();
    files.find(|file| file.extension().is_some_and(|it| it == "db")).expect("there is a database")
}

pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|item| item.unwrap().path());
    paths.flat_map(|path| if path.is_file() { vec![path] } else { files_under(&path) }).collect()
}

/// The copies get the mode that a `builtin:File` has by default, whatever the umask of the checkout was.
pub(crate) fn copy_files(from: &Path, to: &Path) {
    for file in files_under(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(&file, &copy).unwrap();
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o644)).unwrap();
    }
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
