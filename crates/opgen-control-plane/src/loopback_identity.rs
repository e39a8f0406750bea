//! The certificate of a server on this machine.

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};

/// A certificate for 127.0.0.1, its key, and the new authority that signed it. All are in PEM.
pub struct LoopbackIdentity {
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

impl LoopbackIdentity {
    pub fn new() -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let subject = &mut authority.distinguished_name;
        subject.push(DnType::CommonName, "opgen test authority");
        let mut server = CertificateParams::new(["127.0.0.1".to_owned()])?;
        // Python refuses a chain without these two.
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        server.use_authority_key_identifier_extension = true;

        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        Ok(Self {
            certificate: server.signed_by(&key, &authority)?.pem(),
            authority: authority.pem(),
            key: key.serialize_pem(),
        })
    }
}
