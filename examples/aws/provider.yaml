# The account and the region. Make the namespace and the credentials first, and then apply this folder:
#
#   kubectl create namespace shop
#   kubectl create secret generic aws -n shop --from-file=credentials=credentials.yaml
#
# credentials.yaml has the keys awsAccessKeyID and awsSecretAccessKey.
apiVersion: terraform.core.oam.dev/v1beta1
kind: Provider
metadata:
  name: aws
  namespace: shop
spec:
  provider: aws
  region: eu-west-1
  credentials:
    source: Secret
    secretRef: {namespace: shop, name: aws, key: credentials}
