package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// MyAppSpec is the desired state.
type MyAppSpec struct {
	// The pods' app.kubernetes.io/name label. Defaults to this object's name.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$`
	// +optional
	AppName string `json:"appName,omitempty"`
	// How many pods to run.
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=0
	// +optional
	Replicas int32 `json:"replicas"`
	// The container image.
	// +kubebuilder:default="nginx:1.22"
	// +kubebuilder:validation:MinLength=1
	// +optional
	Image string `json:"image,omitempty"`
	// The port that the image listens on, and that the Service offers.
	// +kubebuilder:default=80
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`
}

// MyAppStatus is the observed state.
type MyAppStatus struct {
	// +kubebuilder:validation:Enum=Pending;Running;Stopped;Failed
	// +optional
	Status string `json:"status,omitempty"`
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// +optional
	ServiceURL string `json:"serviceURL,omitempty"`
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.availableReplicas

// MyApp runs a container image behind a Service.
type MyApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              MyAppSpec `json:"spec"`
	// +optional
	Status MyAppStatus `json:"status,omitzero"`
}

// +kubebuilder:object:root=true

// MyAppList is what a list request returns.
type MyAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []MyApp `json:"items"`
}

func init() {
	SchemeBuilder.Register(func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(SchemeGroupVersion, &MyApp{}, &MyAppList{})
		return nil
	})
}
