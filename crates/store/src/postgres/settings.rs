//! Connection settings, from the URL and the environment, with libpq's names.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use stepwright::store::Result;
use tokio_postgres::Config;
use tokio_postgres::config::TargetSessionAttrs;

use crate::remote::{Url, decode};
use crate::{Options, fault};

/// The settings that the driver reads itself: each one's name, variable and default.
const DRIVER: &[(&str, &str, &str)] = &[
    ("host", "PGHOST", ""),
    ("hostaddr", "PGHOSTADDR", ""),
    ("port", "PGPORT", "5432"),
    ("dbname", "PGDATABASE", ""),
    ("user", "PGUSER", ""),
    ("password", "PGPASSWORD", ""),
    ("options", "PGOPTIONS", ""),
    ("application_name", "PGAPPNAME", "stepwright"),
    ("connect_timeout", "PGCONNECT_TIMEOUT", "20"),
    // A connection whose peer has vanished must fail well within the time that the engine retries for.
    ("keepalives", "", ""),
    ("keepalives_idle", "", "10"),
    ("keepalives_interval", "", "5"),
    ("channel_binding", "PGCHANNELBINDING", ""),
];

const NON_DRIVER_SETTINGS: &[(&str, &str, &str)] = &[
    ("sslmode", "PGSSLMODE", ""),
    ("sslrootcert", "PGSSLROOTCERT", ""),
    ("sslcert", "PGSSLCERT", ""),
    ("sslkey", "PGSSLKEY", ""),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", ""),
    ("keepalives_count", "", "3"),
    ("tcp_user_timeout", "", "25000"),
    ("gssencmode", "PGGSSENCMODE", ""),
    ("lease", "", ""),
];

pub(super) struct Settings {
    values: BTreeMap<&'static str, String>,
    home: Option<PathBuf>,
}

impl Settings {
    pub(super) fn gather(url: &str, options: &Options) -> Result<Settings> {
        let all = || DRIVER.iter().chain(NON_DRIVER_SETTINGS);
        let url = Url::parse(url, &["postgres", "postgresql"], &all().map(|(name, ..)| *name).collect::<Vec<_>>())?;
        let (credentials, addresses) = url.authority.rsplit_once('@').unwrap_or(("", url.authority));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(host_and_port).unzip();
        if !ports.iter().all(|port| port.is_empty() || port.parse::<u16>().is_ok()) {
            return Err(fault::failed(
                "the port in the store's URL must be a number, as in postgres://USER:PASSWORD@HOST:5432",
            ));
        }

        let variables = options.variables();
        let from_variables = all().map(|(name, variable, default)| {
            (*name, variables.get(*variable).map_or(*default, String::as_str).to_owned())
        });
        let from_url = [
            ("user", decode(user)?),
            ("password", decode(password)?),
            ("host", decode(&hosts.join(","))?),
            ("port", if ports.concat().is_empty() { String::new() } else { ports.join(",") }),
            ("dbname", url.path),
        ];
        let given = from_variables.chain(from_url).chain(url.parameters);
        let mut values: BTreeMap<_, _> = given.filter(|(_, value)| !value.is_empty()).collect();
        if !values.contains_key("host") {
            if variables.contains_key("PGSERVICE") {
                return Err(fault::failed(
                    "PGSERVICE is not supported: name the server in the store's URL or in PGHOST",
                ));
            }
            values.insert("host", values.get("hostaddr").map_or("localhost", String::as_str).to_owned());
        }
        Ok(Settings { values, home: variables.get("HOME").map(PathBuf::from) })
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// The file that a setting names, or else the one that libpq would find in `~/.postgresql`.
    pub(super) fn file(&self, name: &str, usual: &str) -> Option<PathBuf> {
        let usual = || Some(self.home.as_ref()?.join(".postgresql").join(usual)).filter(|path| path.exists());
        self.get(name).map(PathBuf::from).or_else(usual)
    }

    /// How messages name the database.
    pub(super) fn place(&self) -> String {
        let [host, port, database] = ["host", "port", "dbname"].map(|name| self.get(name).unwrap_or_default());
        format!("postgres://{host}:{port}/{database}")
    }

    pub(super) fn driver_config(&self) -> Result<Config> {
        let mut text = String::new();
        for (name, value) in DRIVER.iter().filter_map(|(name, ..)| Some((*name, self.get(name)?))) {
            // The driver takes a list of hosts only as a repeated setting.
            for value in value.split(|c| c == ',' && name == "host") {
                text += &format!("{name}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
            }
        }
        let mut config: Config = text.parse().map_err(|error: tokio_postgres::Error| {
            fault::failed(format_args!("PostgreSQL's settings are wrong: {}", error.source().unwrap_or(&error)))
        })?;
        if !matches!(self.get("gssencmode"), None | Some("disable" | "prefer")) {
            return Err(fault::failed("GSSAPI is not supported, so gssencmode must be disable or prefer"));
        }
        config.keepalives_retries(self.number("keepalives_count")?);
        config.tcp_user_timeout(Duration::from_millis(self.number("tcp_user_timeout")?.into()));
        Ok(config)
    }

    /// The kinds of server to look for among the hosts, in order.
    pub(super) fn wanted_servers(&self) -> Result<&'static [TargetSessionAttrs]> {
        use TargetSessionAttrs::{Any, ReadOnly, ReadWrite};
        match self.get("target_session_attrs") {
            // After a failover, the first host may be a standby.
            None if self.get("host").is_some_and(|hosts| hosts.contains(',')) => Ok(&[ReadWrite, Any]),
            None | Some("any") => Ok(&[Any]),
            Some("read-write" | "primary") => Ok(&[ReadWrite]),
            Some("read-only" | "standby") => Ok(&[ReadOnly]),
            Some("prefer-standby") => Ok(&[ReadOnly, Any]),
            Some(_) => Err(fault::failed(
                "target_session_attrs must be any, read-write, read-only, primary, standby or prefer-standby",
            )),
        }
    }

    fn number(&self, name: &str) -> Result<u32> {
        let number = self.get(name).and_then(|text| text.parse().ok());
        number.ok_or_else(|| fault::failed(format_args!("{name} must be a whole number")))
    }
}

fn host_and_port(address: &str) -> (&str, &str) {
    let (host, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, ""));
    (host.trim_matches(['[', ']']), port)
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::Host;

    use super::*;

    fn config(url: &str) -> Config {
        let variables = [("PGHOST", "env"), ("PGPORT", "7"), ("PGUSER", "ann"), ("PGPASSWORD", r"it's \ so")];
        Settings::gather(url, &Options::new().environment(variables)).unwrap().driver_config().unwrap()
    }

    #[test]
    fn variables_fill_in_what_the_url_leaves_out() {
        let config = config("postgres://db/shop");
        assert_eq!((config.get_hosts(), config.get_ports()), (&[Host::Tcp("db".into())][..], &[7][..]));
        assert_eq!((config.get_user(), config.get_dbname()), (Some("ann"), Some("shop")));
        assert_eq!(config.get_password(), Some(&br"it's \ so"[..]));
    }

    #[test]
    fn libpqs_settings_for_keepalives_have_its_names_and_units() {
        let config = config(
            "postgres://?keepalives=0&keepalives_idle=7&keepalives_count=2&tcp_user_timeout=1500&gssencmode=disable",
        );
        assert_eq!((config.get_keepalives(), config.get_keepalives_idle()), (false, Duration::from_secs(7)));
        assert_eq!(config.get_keepalives_retries(), Some(2));
        assert_eq!(config.get_tcp_user_timeout(), Some(&Duration::from_millis(1500)));
    }

    #[test]
    fn a_url_may_list_hosts_and_escape_characters() {
        let config = config("postgresql://b%40b:p@ss%2F+#@[::1]:1,[::2],two:2/?dbname=a%20b");
        assert_eq!(config.get_hosts(), ["::1", "::2", "two"].map(|host| Host::Tcp(host.into())));
        assert_eq!(config.get_ports(), [1, 5432, 2]);
        assert_eq!((config.get_user(), config.get_dbname()), (Some("b@b"), Some("a b")));
        assert_eq!(config.get_password(), Some(&b"p@ss/+#"[..]));
    }
}
