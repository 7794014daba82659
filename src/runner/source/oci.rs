//! Pulling a module out of an OCI registry.

use std::path::Path;

use futures::TryStreamExt;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OciDescriptor, OciManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::AsyncWriteExt;

use super::archive::{self, Format};
use crate::api::Reason;
use crate::model::data::Files;
use crate::model::source::oci::{self, Module};
use crate::remote::http;
use crate::runner::error::Abort;
use crate::text;

const MAX_LAYER: usize = 100 << 20;
/// The layer types of OpenTofu, of Flux, and of `oras push` for a file declared as a tar.gz.
const LAYER_TYPES: [(&str, Format); 3] = [
    ("archive/zip", Format::Zip),
    ("application/vnd.cncf.flux.content.v1.tar+gzip", Format::TarGz),
    ("application/vnd.oci.image.layer.v1.tar+gzip", Format::TarGz),
];

/// Returns the manifest's digest.
pub async fn pull(
    module: &Module,
    digest: Option<&str>,
    files: &Files,
    certificates: &str,
    directory: &Path,
) -> Result<String, Abort> {
    let pull = async {
        let reference = module.at(digest).ok_or("it has no such digest")?;
        let login = oci::login(files, reference.registry());
        let auth =
            login.map_or(RegistryAuth::Anonymous, |(name, password)| RegistryAuth::Basic(name, password));
        let client = client(certificates)?;
        let (manifest, digest) =
            client.pull_manifest(&reference, &auth).await.map_err(|error| explain(&error, &auth))?;
        let (layer, format) = layer(&manifest)?;
        archive::unpack(download(&client, &reference, layer).await?, format, directory)?;
        Ok(digest)
    };
    pull.await.map_err(|why: String| {
        let name = format!(
            "{}{}",
            module.repository,
            digest.map_or(module.reference.clone(), |digest| format!("@{digest}"))
        );
        Abort::failed(
            Reason::SourceFailed,
            format!("The artifact {name} cannot be used: {}.", text::line(&why, 600)),
        )
    })
}

fn explain(error: &OciDistributionError, auth: &RegistryAuth) -> String {
    use OciDistributionError::{AuthenticationFailure, UnauthorizedError};
    match (error, auth) {
        (AuthenticationFailure(_) | UnauthorizedError { .. }, RegistryAuth::Anonymous) => format!(
            "{}. Name a login in spec.source.oci.secretRef. A workload identity does not sign in to a registry, but a \
             Flux OCIRepository in spec.source.fluxRef can use one",
            text::line(&text::causes(error), 300)
        ),
        _ => text::causes(error),
    }
}

fn client(certificates: &str) -> Result<Client, String> {
    http::choose_cryptography();
    let trusted = CertificateDer::pem_slice_iter(certificates.as_bytes()).flatten();
    let config = ClientConfig {
        extra_root_certificates: trusted
            .map(|certificate| Certificate { encoding: CertificateEncoding::Der, data: certificate.to_vec() })
            .collect(),
        connect_timeout: Some(http::CONNECT_TIMEOUT),
        read_timeout: Some(http::READ_TIMEOUT),
        ..ClientConfig::default()
    };
    Client::try_from(config).map_err(|error| text::causes(&error))
}

fn layer(manifest: &OciManifest) -> Result<(&OciDescriptor, Format), String> {
    let OciManifest::Image(manifest) = manifest else {
        return Err("it is an index of several, and no module".into());
    };
    let format =
        |layer: &OciDescriptor| Some(LAYER_TYPES.iter().find(|known| known.0 == layer.media_type)?.1);
    match manifest.layers.iter().filter_map(|layer| Some((layer, format(layer)?))).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        _ => {
            let found: Vec<_> = manifest.layers.iter().map(|layer| &layer.media_type).collect();
            let zip = LAYER_TYPES[0].0;
            let tar = LAYER_TYPES[1].0;
            Err(format!(
                "it must have one layer of the type {zip} or {tar}, and has: {}",
                text::list(&found, 5)
            ))
        }
    }
}

/// The client checks the layer's digest when the last chunk arrives.
async fn download(
    client: &Client,
    reference: &Reference,
    layer: &OciDescriptor,
) -> Result<std::fs::File, String> {
    let mut room = usize::try_from(layer.size).ok().filter(|size| *size <= MAX_LAYER);
    room.ok_or(format!("it is over the limit of {} MiB", MAX_LAYER >> 20))?;
    let mut stream = client.pull_blob_stream(reference, layer).await.map_err(|error| text::causes(&error))?;
    let copy = async {
        let mut file = tokio::fs::File::from_std(tempfile::tempfile()?);
        while let Some(chunk) = stream.try_next().await? {
            room = room.and_then(|room| room.checked_sub(chunk.len()));
            room.ok_or_else(|| std::io::Error::other("its layer is larger than its manifest says"))?;
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        Ok(file.into_std().await)
    };
    copy.await.map_err(|error: std::io::Error| text::causes(&error))
}
