package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

// A crate's outputs are its inputs, and these:
//
//	address   stays through an update
//	key       is secret by the schema alone
//	receipt   is "estimate" in a preview, and otherwise "real" and the label
//	manifest  is what the input `contents` holds if that is secret, in plain
//	__readAt  is made up at each read
//	weather   is the text of the file `weather`, if there is one
//
// A change of the input `place` replaces it. Other inputs make it behave in some way:
//
//	waitFor   a create logs, and then waits until there is such a file
//	depth     the output `deep` is nested this many levels
//	isFull    a create fails, in a preview too
//	isSealed  the output `__seal` is marked secret, and a diff fails without that mark
//	notFinite the output `ratio` is NaN
//
// While there is a file `unready`, every call that finds or leaves the crate fails partly, with that file's text.

func (d *depot) Check(_ context.Context, request *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	return &rpc.CheckResponse{Inputs: request.News}, nil
}

func (d *depot) Diff(_ context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	old, wanted := request.OldInputs.AsMap(), request.News.AsMap()
	// As Helm's releases do, it needs the mark that it put on an output of its own.
	if seal, isSet := request.Olds.AsMap()["__seal"]; isSet && !strings.Contains(fmt.Sprint(seal), resource.SecretSig) {
		return nil, errors.New("the seal is no longer secret")
	}
	if !reflect.DeepEqual(old["place"], wanted["place"]) {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Replaces: []string{"place"}}, nil
	}
	if reflect.DeepEqual(old, wanted) {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
	}
	// As the command plugin does, it takes a new secret mark for a change.
	if strings.Count(fmt.Sprint(old), resource.SecretSig) != strings.Count(fmt.Sprint(wanted), resource.SecretSig) {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME}, nil
	}
	return &rpc.DiffResponse{}, nil
}

func (d *depot) Create(ctx context.Context, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	inputs := request.Properties.AsMap()
	place, _ := inputs["place"].(string)
	id := request.Name + strings.ReplaceAll(place, "/", "-")
	outputs := describe(inputs, d.site+"/"+id, request.Preview)
	if inputs["isFull"] == true {
		return nil, errors.New("there is no room")
	}
	if request.Preview {
		return &rpc.CreateResponse{Properties: outputs}, nil
	}
	if file, isSet := inputs["waitFor"].(string); isSet {
		d.log(ctx, &rpc.LogRequest{Urn: request.Urn, Message: "packing " + request.Name, Ephemeral: true})
		d.log(ctx, &rpc.LogRequest{Urn: request.Urn, Message: "waiting with " + request.Name})
		for _, err := os.Stat(file); err != nil && ctx.Err() == nil; _, err = os.Stat(file) {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return &rpc.CreateResponse{Id: id, Properties: outputs}, store(id, inputs, outputs)
}

func (d *depot) Update(_ context.Context, request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	inputs := request.News.AsMap()
	outputs := describe(inputs, request.Olds.Fields["address"].GetStringValue(), request.Preview)
	if request.Preview {
		return &rpc.UpdateResponse{Properties: outputs}, nil
	}
	return &rpc.UpdateResponse{Properties: outputs}, store(request.Id, inputs, outputs)
}

func (d *depot) Read(_ context.Context, request *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	text, err := os.ReadFile(path(request.Id))
	if errors.Is(err, fs.ErrNotExist) {
		return &rpc.ReadResponse{}, nil
	}
	var inputs map[string]any
	if err := errors.Join(err, json.Unmarshal(text, &inputs)); err != nil {
		return nil, err
	}
	outputs := describe(inputs, d.site+"/"+request.Id, false)
	outputs.Fields["__readAt"] = structpb.NewStringValue(time.Now().String())
	return &rpc.ReadResponse{Id: request.Id, Properties: outputs, Inputs: encode(inputs)}, ifUnready(request.Id, inputs, outputs)
}

func (d *depot) Delete(_ context.Context, request *rpc.DeleteRequest) (*emptypb.Empty, error) {
	if err := ifUnready(request.Id, request.OldInputs.AsMap(), request.Properties); err != nil {
		return nil, err
	}
	return &emptypb.Empty{}, os.Remove(path(request.Id))
}

func (d *depot) log(ctx context.Context, line *rpc.LogRequest) {
	line.Severity = rpc.LogSeverity_INFO
	if _, err := rpc.NewEngineClient(d.engine).Log(ctx, line); err != nil {
		panic(err)
	}
}

// textOf gives a text, whether or not it is marked secret.
func textOf(value any) string {
	if secret, isSecret := value.(map[string]any); isSecret {
		value = secret["value"]
	}
	text, _ := value.(string)
	return text
}

func describe(inputs map[string]any, address string, isPreview bool) *structpb.Struct {
	outputs := map[string]any{"address": address, "key": "key of " + address, "receipt": "real " + textOf(inputs["label"])}
	if weather, err := os.ReadFile("weather"); err == nil {
		outputs["weather"] = string(weather)
	}
	if contents, isSet := inputs["contents"].(map[string]any); isSet {
		outputs["manifest"] = contents["value"]
	}
	if inputs["isSealed"] == true {
		outputs["__seal"] = map[string]any{resource.SigKey: resource.SecretSig, "value": "wax"}
	}
	if isPreview {
		outputs["receipt"] = "estimate"
	}
	for name, value := range inputs {
		outputs[name] = value
	}
	if depth, isSet := inputs["depth"].(float64); isSet && !isPreview {
		outputs["deep"] = "innermost"
		for range int(depth) {
			outputs["deep"] = map[string]any{"in": outputs["deep"]}
		}
	}
	if inputs["notFinite"] == true && !isPreview {
		outputs["ratio"] = math.NaN()
	}
	return encode(outputs)
}

func encode(values map[string]any) *structpb.Struct {
	encoded, err := structpb.NewStruct(values)
	if err != nil {
		panic(err)
	}
	return encoded
}

func path(id string) string {
	return filepath.Join("crates", id)
}

func store(id string, inputs map[string]any, outputs *structpb.Struct) error {
	text, err := json.Marshal(inputs)
	if err := errors.Join(err, os.MkdirAll("crates", 0o700), os.WriteFile(path(id), text, 0o600)); err != nil {
		return err
	}
	return ifUnready(id, inputs, outputs)
}

func ifUnready(id string, inputs map[string]any, outputs *structpb.Struct) error {
	reason, err := os.ReadFile("unready")
	if err != nil {
		return nil
	}
	left := &rpc.ErrorResourceInitFailed{Id: id, Inputs: encode(inputs), Properties: outputs, Reasons: []string{string(reason)}}
	return rpcerror.WithDetails(rpcerror.New(codes.Unknown, string(reason)), left)
}
