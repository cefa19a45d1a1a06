//! Makes a client from a user's kubeconfig, which may run no program and read no file of the operator's.

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// The error is a clause in our own words, since a parser's would quote the Secret.
pub async fn client(text: &[u8]) -> Result<Client, String> {
    let config = Config::from_custom_kubeconfig(checked(text)?, &KubeConfigOptions::default()).await;
    let config = config.map_err(|_| "the kubeconfig's current-context, or what it names, is missing or malformed")?;
    Ok(Client::try_from(config).map_err(|_| "the kubeconfig's certificates, key or proxy cannot be used")?)
}

fn checked(text: &[u8]) -> Result<Kubeconfig, String> {
    let parsed = str::from_utf8(text).ok().and_then(|text| Kubeconfig::from_yaml(text).ok());
    let kubeconfig = parsed.ok_or("the Secret's value is not a kubeconfig")?;
    let clusters = kubeconfig.clusters.iter().flat_map(|named| &named.cluster);
    let in_clusters = clusters.map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some()));
    let in_users = kubeconfig.auth_infos.iter().flat_map(|named| &named.auth_info).flat_map(|user| {
        [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ]
    });
    let refused = in_clusters.chain(in_users).find(|(_, is_set)| *is_set);
    match refused {
        None => Ok(kubeconfig),
        Some((field, _)) => Err(format!(
            "the kubeconfig is refused: `{field}` names a plugin or a file. Use a token and the `-data` fields"
        )),
    }
}

#[cfg(test)]
#[path = "kubeconfig_tests.rs"]
mod tests;
