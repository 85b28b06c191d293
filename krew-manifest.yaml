# The addresses and checksums here are placeholders: scripts/package writes dist/applyset.yaml with the real ones.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: applyset
spec:
  version: v0.2.0
  shortDescription: Apply manifests and safely prune what is gone
  description: |
    Makes a cluster match a set of manifests or a Helm chart, deletions
    included, by the ApplySet specification (KEP-3659). It applies reviewed
    plans, explains and undoes a failed rollout, never deletes what is not the
    set's, and checks and repairs sets.
    It works on the sets that `kubectl apply --prune --applyset` makes.
  caveats: |
    For tab completion of `kubectl applyset`, put its helper on your PATH
    (Linux and macOS):
      cd "${KREW_ROOT:-$HOME/.krew}"
      cp store/applyset/*/kubectl_complete-applyset bin/
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: https://unpublished.invalid/v0.2.0/kubectl-applyset_v0.2.0_linux_amd64.tar.gz
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      bin: kubectl-applyset
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: https://unpublished.invalid/v0.2.0/kubectl-applyset_v0.2.0_linux_arm64.tar.gz
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      bin: kubectl-applyset
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      uri: https://unpublished.invalid/v0.2.0/kubectl-applyset_v0.2.0_darwin_amd64.tar.gz
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      bin: kubectl-applyset
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      uri: https://unpublished.invalid/v0.2.0/kubectl-applyset_v0.2.0_darwin_arm64.tar.gz
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      bin: kubectl-applyset
    - selector:
        matchLabels: {os: windows, arch: amd64}
      uri: https://unpublished.invalid/v0.2.0/kubectl-applyset_v0.2.0_windows_amd64.zip
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      bin: kubectl-applyset.exe
