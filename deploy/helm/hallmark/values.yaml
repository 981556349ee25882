# The image that you built from the Containerfile, with its tag.
image: ""
imagePullSecrets: []

# More than one needs `settings.store`, and a volume that is ReadWriteMany.
replicas: 1

# The settings of hallmark.toml, such as {public_url: "https://hallmark.example.com", smtp: {host: mail}}.
settings: {}

# A Secret whose keys become environment variables: those that the `*_env` settings name.
secretName: ""

# A Secret of the type kubernetes.io/tls, if the server is to speak TLS itself.
tlsSecretName: ""

# The server's folder, which has the signing key. It stays when the release is uninstalled.
volume:
  size: 10Gi
  accessMode: ReadWriteOnce
  storageClassName: ""

ingress:
  # There is no Ingress without a host.
  host: ""
  className: ""
  tlsSecretName: ""
  annotations: {}

serviceAccountName: ""
resources:
  requests: {cpu: "1", memory: 1Gi}
